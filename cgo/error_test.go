package cgo

import (
	"errors"
	"regexp"
	"strings"
	"testing"
)

func TestTheLibrarysErrorsReadAsOneSentence(t *testing.T) {
	thread, debris := newThread(t), regexp.MustCompile(`\n|Stack trace|\.(cc|h):\d|\d\d:\d\d:\d\d|Check failed`)
	_, badValue := must(thread.NewBooster()).Configure(Param{"num_feature", "1"}, Param{"max_depth", "deep"})
	_, badName := must(thread.NewBooster()).Configure(Param{"num_feature", "1"}, Param{"objective", "best"})
	for want, err := range map[string]error{
		"max_depth":                  badValue,
		"Unknown objective function": badName,
		"Label contains NaN":         matrixOf(thread, 1).Set(map[Field]Dense{Label: {[]float32{nan}, 1}}),
	} {
		library, ok := errors.AsType[*Error](err)
		if !ok || library.Collective || !strings.Contains(err.Error(), want) || debris.MatchString(err.Error()) {
			t.Errorf("got %q, want a plain sentence with %q", err, want)
		}
	}
}
