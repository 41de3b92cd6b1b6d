package layout

import (
	"bytes"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// Type is an Arrow type that can be sent to another process.
type Type struct{ arrow.DataType }

// GobEncode implements gob.GobEncoder.
func (t Type) GobEncode() ([]byte, error) {
	if t.ID() == arrow.FLOAT32 { // A one-byte form, since a LIBSVM file may have millions of such columns.
		return []byte{0}, nil
	}
	return EncodeSchema(arrow.NewSchema([]arrow.Field{{Type: t.DataType, Nullable: true}}, nil))
}

// GobDecode implements gob.GobDecoder.
func (t *Type) GobDecode(data []byte) error {
	if len(data) == 1 {
		t.DataType = arrow.PrimitiveTypes.Float32
		return nil
	}
	schema, err := DecodeSchema(data)
	if err != nil {
		return err
	}
	t.DataType = schema.Field(0).Type
	return nil
}

// EncodeSchema returns a schema as an IPC stream without rows.
func EncodeSchema(schema *arrow.Schema) (_ []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil { // Arrow panics on a type that it cannot write.
			err = fmt.Errorf("%v", cause)
		}
	}()
	var out bytes.Buffer
	err = ipc.NewWriter(&out, ipc.WithSchema(schema)).Close()
	return out.Bytes(), err
}

// DecodeSchema undoes EncodeSchema.
func DecodeSchema(data []byte) (*arrow.Schema, error) {
	reader, err := ipc.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	return reader.Schema(), nil
}
