package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun/internal/train/params"
)

// addCompletion completes the values of flags, and gives cobra's own commands their examples.
func addCompletion(root *cobra.Command) {
	oneOf := func(values ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
	}
	completions := map[string]cobra.CompletionFunc{
		"output":  oneOf("value", "margin", "class", "contribs", "approx_contribs", "interactions", "approx_interactions", "leaf"),
		"sketch":  oneOf("global", "library"),
		"storage": oneOf("memory", "disk", "external"),
		"param": func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			if strings.Contains(typed, "=") {
				return params.Suggestions(typed), cobra.ShellCompDirectiveNoFileComp
			}
			return params.Suggestions(typed), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		},
	}
	for _, cmd := range root.Commands() {
		for flag, complete := range completions {
			if cmd.Flag(flag) != nil {
				cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
			}
		}
	}
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Example = "  source <(xgbrun completion bash)"
		case "help":
			cmd.Example = "  xgbrun help train"
		}
	}
}
