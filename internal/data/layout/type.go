package layout

import (
	"bytes"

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
	var out bytes.Buffer
	schema := arrow.NewSchema([]arrow.Field{{Type: t.DataType, Nullable: true}}, nil)
	err := ipc.NewWriter(&out, ipc.WithSchema(schema)).Close()
	return out.Bytes(), err
}

// GobDecode implements gob.GobDecoder.
func (t *Type) GobDecode(data []byte) error {
	if len(data) == 1 {
		t.DataType = arrow.PrimitiveTypes.Float32
		return nil
	}
	reader, err := ipc.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	defer reader.Release()
	t.DataType = reader.Schema().Field(0).Type
	return nil
}
