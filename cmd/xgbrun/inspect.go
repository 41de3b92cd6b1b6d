package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun/internal/cli/console"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/model"
)

func inspectCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "inspect MODEL",
		Short:   "Show a model's features, categories, classes, parameters and importance",
		Example: "  xgbrun inspect model.ubj",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			data, err := storage.Read(cmd.Context(), args[0])
			if err != nil {
				return storage.Unreadable(args[0], "the model", err)
			}
			description, err := describe(data)
			switch {
			case fault.IsInput(err):
				return fault.Locate(err, args[0], 0)
			case err != nil:
				return err
			case asJSON:
				return json.NewEncoder(os.Stdout).Encode(description)
			}
			_, err = fmt.Print(console.Model(description))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print all of it as JSON")
	return cmd
}

func describe(data []byte) (model.Description, error) {
	m, err := model.Parse(data, model.Options{Threads: 1})
	if err != nil {
		return model.Description{}, err
	}
	defer m.Close()
	return m.Describe()
}
