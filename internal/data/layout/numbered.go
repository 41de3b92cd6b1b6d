package layout

import "strconv"

// NumberOf returns 3 for f3, which is what a column or a feature without a name is called, and -1 for any real name.
func NumberOf(name string) int {
	if len(name) < 2 || name[0] != 'f' {
		return -1
	}
	n, err := strconv.Atoi(name[1:])
	if err != nil || n < 0 || strconv.Itoa(n) != name[1:] {
		return -1
	}
	return n
}

// Width returns how far the columns without a name go: 4 if the last is f3.
func (l Layout) Width() int {
	width := 0
	for _, c := range l.Columns {
		width = max(width, NumberOf(c.Name)+1)
	}
	return width
}

// Surplus returns the columns without a name that lie beyond a width, except those that are used.
func (l Layout) Surplus(width int, used []string) (names []string) {
	isUsed := map[string]bool{}
	for _, name := range used {
		isUsed[name] = true
	}
	for _, c := range l.Columns {
		if NumberOf(c.Name) >= width && !isUsed[c.Name] {
			names = append(names, c.Name)
		}
	}
	return names
}
