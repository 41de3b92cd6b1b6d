package group

import "github.com/xgbrun/xgbrun/internal/protocol"

// KeptFiles returns what earlier attempts have had the driver keep of a disk. It is the zero value if there is nothing.
func (g *Group) KeptFiles(disk int) protocol.KeptFiles { return g.config.KeptFiles[disk] }

// KeepFiles has the driver keep something for later attempts.
func (g *Group) KeepFiles(files protocol.KeptFiles) { g.config.KeepFiles(files) }
