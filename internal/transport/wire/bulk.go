package wire

import (
	"errors"
	"reflect"
	"slices"

	"github.com/xgbrun/xgbrun/internal/transport/chunks"
)

// gob builds a whole message in a buffer at each end, and keeps those buffers for the life of the connection.
// For a model that would be several copies of it for each peer. So a large []byte is taken out of its message,
// and travels ahead of it in pieces. The sender then makes no copy, and the receiver holds exactly one.

// bulk is a large []byte in a message.
type bulk struct {
	// path has the index of each struct field on the way to it. Pointers and interfaces are followed, slices and maps are not.
	path []int
	data []byte
}

// piece is the next bytes of a bulk. Only the first has Path and Size.
type piece struct {
	Path []int
	Size int
	Data []byte
}

// pieces returns what is sent for a bulk.
func (b bulk) pieces() []piece {
	var all []piece
	for data := range slices.Chunk(b.data, chunks.Size) {
		all = append(all, piece{Data: data})
	}
	all[0].Path, all[0].Size = b.path, len(b.data)
	return all
}

// detach returns a copy of a message without its bulks, and those.
func detach(message any) (any, []bulk) {
	found := findBulks(reflect.ValueOf(message), nil)
	for _, b := range found {
		message = replace(reflect.ValueOf(message), b.path, nil).Interface()
	}
	return message, found
}

func findBulks(v reflect.Value, path []int) (found []bulk) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return findBulks(v.Elem(), path)
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				found = append(found, findBulks(field, append(path, i))...)
			}
		}
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[[]byte]() && v.Len() > chunks.Size && len(path) > 0 {
			return []bulk{{path: slices.Clone(path), data: v.Bytes()}}
		}
	}
	return found
}

// replace returns a copy of v in which the []byte at path is data. It changes nothing that v points to.
func replace(v reflect.Value, path []int, data []byte) reflect.Value {
	switch v.Kind() {
	case reflect.Interface:
		return replace(v.Elem(), path, data)
	case reflect.Pointer:
		copied := reflect.New(v.Type().Elem())
		if !v.IsNil() { // gob may leave out a pointer to an empty value.
			copied.Elem().Set(v.Elem())
		}
		copied.Elem().Set(replace(copied.Elem(), path, data))
		return copied
	case reflect.Struct:
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		copied.Field(path[0]).Set(replace(v.Field(path[0]), path[1:], data))
		return copied
	}
	return reflect.ValueOf(data)
}

// assembler collects the bulks of the next message.
type assembler struct{ bulks []bulk }

func (a *assembler) add(p piece) error {
	if p.Size > 0 {
		a.bulks = append(a.bulks, bulk{path: p.Path, data: make([]byte, 0, p.Size)})
	}
	if len(a.bulks) == 0 {
		return errors.New("internal error: a piece of a message came without its start")
	}
	last := &a.bulks[len(a.bulks)-1]
	last.data = append(last.data, p.Data...)
	return nil
}

// attach puts the bulks back into their message, and starts over. The message is nil if it could not be encoded.
func (a *assembler) attach(message any) any {
	for _, b := range a.bulks {
		if message != nil {
			message = replace(reflect.ValueOf(message), b.path, b.data).Interface()
		}
	}
	a.bulks = nil
	return message
}
