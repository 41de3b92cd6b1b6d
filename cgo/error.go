package cgo

// #include <stdlib.h>
import "C"

import (
	"regexp"
	"strings"
	"unsafe"
)

// Error is a failure reported by libxgboost.
type Error struct {
	// Text is the library's whole report, with its source positions and stack trace.
	Text string
	// Collective marks a failure to talk to other ranks. Its cause usually lies with one of them.
	Collective bool
}

var (
	// sourcePosition matches "[12:00:00] WARNING: /build/src/learner.cc:722: " and "[loop.cc:90|12:00:00]: ".
	sourcePosition = regexp.MustCompile(`\[\d\d:\d\d:\d\d\] (\w+: )?(\S+:\d+: )?|(- )?\[\S+:\d+\|\d\d:\d\d:\d\d\]: `)
	// collectivePosition matches the positions that the library's code for collectives reports.
	collectivePosition = regexp.MustCompile(`/collective/\w+\.\w+:\d+: |\[\S+:\d+\|\d\d:\d\d:\d\d\]: `)
	// failedCheck matches "Check failed: a == b (1 vs. 2) : " where an explanation in words follows.
	failedCheck = regexp.MustCompile(`^Check failed: .*?: (\pL)`)
)

// Error gives the library's message on one line, without its debugging aids.
func (e *Error) Error() string { return sentence(e.Text) }

// sentence reduces a report or a log line of the library to its message.
func sentence(text string) string {
	text, _, _ = strings.Cut(text, "Stack trace:")
	text = strings.Join(strings.Fields(sourcePosition.ReplaceAllString(text, "")), " ")
	return failedCheck.ReplaceAllString(text, "$1")
}

// check turns the message that a shim call returns into an error, and frees it. nil means success.
func check(message *C.char) error {
	if message == nil {
		return nil
	}
	defer C.free(unsafe.Pointer(message))
	text := C.GoString(message)
	return &Error{Text: text, Collective: collectivePosition.MatchString(text)}
}
