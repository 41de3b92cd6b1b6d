package protocol

import (
	"encoding/gob"
	"fmt"

	"github.com/xgbrun/xgbrun/internal/version"
)

// revision counts the changes to this package that make builds of one release unable to talk to each other.
const revision = 8

// Version is what all processes of a job must have in common: the release, and the revision of its messages.
func Version() string { return fmt.Sprintf("%s (protocol %d)", version.Version, revision) }

func init() {
	// Processes of any two versions exchange these to find out that they differ.
	// Their names on the wire and the fields that carry versions and errors must never change.
	const prefix = "github.com/xgbrun/xgbrun/internal/"
	gob.RegisterName(prefix+"wire.Hello", Hello{})
	gob.RegisterName(prefix+"wire.Failure", Failure{})
	gob.RegisterName(prefix+"wire.Verdict", Verdict{})
	gob.RegisterName(prefix+"control.Join", Join{})
}
