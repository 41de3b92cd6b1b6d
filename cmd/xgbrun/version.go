package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/cgo"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the versions of xgbrun and of the libxgboost that it finds",
		Example: "  xgbrun version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			fmt.Println("xgbrun", xgbrun.Version())
			library, err := cgo.Load()
			if err == nil {
				fmt.Printf("libxgboost %s (%s)\n", library.Version, library.Path)
			}
			return err
		},
	}
}
