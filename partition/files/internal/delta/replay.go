package delta

// logicalFile is what an action adds or removes. A delete replaces a data file with the same one under another deletion vector.
type logicalFile struct{ path, vectorID string }

// replay is the sum of the commits after a checkpoint. The checkpoint's own files, which can be many, are never held here.
type replay struct {
	root     string
	protocol *protocol
	metadata *metadata
	// added has the newest action that added each path, or nil if that has been removed again.
	added   map[string]*fileAction
	removed map[logicalFile]bool
}

func newReplay(root string, head checkpointHead) *replay {
	return &replay{
		root: root, protocol: head.protocol, metadata: head.metadata,
		added: map[string]*fileAction{}, removed: map[logicalFile]bool{},
	}
}

// apply takes the next commit.
func (r *replay) apply(_ int64, actions []action) error {
	for _, a := range actions {
		if a.Protocol != nil {
			r.protocol = a.Protocol
		}
		if a.MetaData != nil {
			r.metadata = a.MetaData
		}
		if a.Remove != nil {
			r.remove(logicalFile{resolvePath(r.root, a.Remove.Path), a.Remove.DeletionVector.id()})
		}
		if a.Add != nil {
			r.added[resolvePath(r.root, a.Add.Path)] = a.Add
		}
	}
	return nil
}

func (r *replay) remove(file logicalFile) {
	current, wasAdded := r.added[file.path]
	if !wasAdded {
		r.removed[file] = true
	} else if current != nil && current.DeletionVector.id() == file.vectorID {
		r.added[file.path] = nil
	}
}

// supersedes reports whether the commits have replaced or removed a file of the checkpoint.
func (r *replay) supersedes(path string, file *fileAction) bool {
	_, replaced := r.added[path]
	return replaced || r.removed[logicalFile{path, file.DeletionVector.id()}]
}
