package protocol

import "unsafe"

// Floats is sent as its raw bytes. gob would encode each value on its own, which is slow for millions of them.
type Floats []float32

// GobEncode implements gob.GobEncoder.
func (f Floats) GobEncode() ([]byte, error) { return f.bytes(), nil }

// GobDecode implements gob.GobDecoder.
func (f *Floats) GobDecode(data []byte) error {
	*f = make(Floats, len(data)/4)
	copy(f.bytes(), data)
	return nil
}

func (f Floats) bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(f))), 4*len(f))
}
