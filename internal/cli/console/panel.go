package console

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"
)

// redrawEvery is how often a panel is drawn.
const redrawEvery = 200 * time.Millisecond

// panel is some lines at the bottom of a terminal, which are drawn again and again. What is written to it appears above them.
// mpb, which draws the bar, has no block whose number of lines changes.
type panel struct {
	out io.Writer
	// size returns the terminal's present size, and content at most that many lines.
	size    func() (width, height int)
	content func(most int) []string

	stop    chan struct{}
	stopped sync.WaitGroup

	mu sync.Mutex
	// shown has the lines that are on the screen. The cursor is below them.
	shown []string
}

func newPanel(out io.Writer, size func() (width, height int), content func(most int) []string) *panel {
	p := &panel{out: out, size: size, content: content, stop: make(chan struct{})}
	p.stopped.Go(func() {
		ticker := time.NewTicker(redrawEvery)
		defer ticker.Stop()
		for {
			_ = p.replace("", p.lines()) // Progress that cannot be shown is no reason to fail.
			select {
			case <-ticker.C:
			case <-p.stop:
				return
			}
		}
	})
	return p
}

// lines returns the content, cut to the terminal. A line that wrapped or scrolled away could not be erased.
func (p *panel) lines() []string {
	width, height := p.size()
	lines := p.content(max(height-1, 1))
	for i, line := range lines {
		lines[i] = runewidth.Truncate(line, max(width-1, 1), "…")
	}
	return lines
}

// replace erases the lines on the screen, and writes some text that stays and then the new lines.
func (p *panel) replace(text string, lines []string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var frame strings.Builder
	if len(p.shown) > 0 {
		fmt.Fprintf(&frame, "\r\x1b[%dA\x1b[J", len(p.shown)) // Go up, and erase from there down.
	}
	frame.WriteString(text)
	for _, line := range lines {
		frame.WriteString(line + "\n")
	}
	p.shown = lines
	_, err := io.WriteString(p.out, frame.String())
	return err
}

// Write prints whole lines above the panel.
func (p *panel) Write(text []byte) (int, error) {
	return len(text), p.replace(string(text), p.lines())
}

// close stops drawing, and either leaves the latest content on the screen or erases it.
func (p *panel) close(keep bool) {
	close(p.stop)
	p.stopped.Wait()
	var last []string
	if keep {
		last = p.lines()
	}
	_ = p.replace("", last)
}
