package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestCompletion(t *testing.T) {
	outputs := []string{"value", "margin", "class", "contribs", "approx_contribs", "interactions", "approx_interactions", "leaf"}
	for typed, want := range map[string][]string{
		"train --valid-f":         {"--valid-fraction"},
		"train -p max_dep":        {"max_depth="},
		"train -p eval_metric=au": {"eval_metric=auc", "eval_metric=aucpr"},
		"cv -p objective=rank:n":  {"objective=rank:ndcg"},
		"predict --output ":       outputs,
	} {
		var got []string
		for line := range strings.Lines(runArguments(t, 0, strings.Split("__complete "+typed, " ")...).stdout) {
			word, _, _ := strings.Cut(strings.TrimSpace(line), "\t")
			if !strings.HasPrefix(word, ":") { // The last line is a directive for the shell.
				got = append(got, word)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q gave %q, want %q", typed, got, want)
		}
	}
}

func TestBashParsesTheCompletionScript(t *testing.T) {
	script := runCommand(t, 0, "completion bash").stdout
	expectMatch(t, script, `complete .* xgbrun`)
	bash := exec.Command("bash", "-n")
	bash.Stdin = strings.NewReader(script)
	if output, err := bash.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}
