package delta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// The ways to store a deletion vector.
const (
	inline       = "i"
	relativeUUID = "u"
	absolutePath = "p"
)

// bitmapMagic starts a vector, and is followed by a 64-bit Roaring bitmap in the portable format.
const bitmapMagic = 1681511377

// deletionVector tells where to find the deleted rows of a data file.
type deletionVector struct {
	StorageType    string
	PathOrInlineDv string
	Offset         *int64
	SizeInBytes    int64
	Cardinality    int64
}

// id is empty for no vector.
func (v *deletionVector) id() string {
	switch {
	case v == nil:
		return ""
	case v.Offset == nil:
		return v.StorageType + v.PathOrInlineDv
	default:
		return fmt.Sprintf("%s%s@%d", v.StorageType, v.PathOrInlineDv, *v.Offset)
	}
}

// load returns the deleted rows of dataFile, which belongs to the table in the folder root.
func (v *deletionVector) load(ctx context.Context, files table.Files, root, dataFile string) (*roaring64.Bitmap, error) {
	what := "its deletion vector"
	var data []byte
	path, err := v.path(root)
	switch {
	case err != nil:
	case v.StorageType == inline:
		data, err = v.decodeInline()
	default:
		what += " in " + path
		data, err = v.readStored(ctx, files, path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("that file is missing; VACUUM may have removed it")
	}
	if err != nil {
		return nil, storage.Unreadable(dataFile, what, err)
	}
	rows, err := v.parseBitmap(data)
	if err != nil {
		return nil, storage.Unreadable(dataFile, what, err)
	}
	return rows, nil
}

// path returns the file that holds the vector, if one does.
func (v *deletionVector) path(root string) (string, error) {
	switch v.StorageType {
	case inline:
		return "", nil
	case absolutePath:
		return resolvePath(root, v.PathOrInlineDv), nil
	case relativeUUID:
		const encodedUUID = 20
		split := max(len(v.PathOrInlineDv)-encodedUUID, 0)
		id, ok := decodeZ85(v.PathOrInlineDv[split:])
		if !ok || len(id) != 16 {
			return "", fmt.Errorf("its name %q is damaged", v.PathOrInlineDv)
		}
		if folder := v.PathOrInlineDv[:split]; folder != "" {
			root = join(root, folder)
		}
		return join(root, fmt.Sprintf("deletion_vector_%x-%x-%x-%x-%x.bin", id[:4], id[4:6], id[6:8], id[8:10], id[10:])), nil
	default:
		return "", fmt.Errorf("it has the storage type %q, which xgbrun lacks", v.StorageType)
	}
}

func (v *deletionVector) decodeInline() ([]byte, error) {
	data, ok := decodeZ85(v.PathOrInlineDv)
	if !ok || v.SizeInBytes < 0 || v.SizeInBytes > int64(len(data)) {
		return nil, errors.New("its text in the log is damaged")
	}
	return data[:v.SizeInBytes], nil
}

// readStored reads the vector from a file that may hold several, each between its size and its checksum.
func (v *deletionVector) readStored(ctx context.Context, files table.Files, path string) ([]byte, error) {
	match, err := files.Find(ctx, path)
	if err != nil {
		return nil, err
	}
	source, err := match.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer source.Close()

	offset := int64(1) // The first byte is the format's version.
	if v.Offset != nil {
		offset = *v.Offset
	}
	if offset < 0 || offset > source.Size() || v.SizeInBytes < 0 || v.SizeInBytes > source.Size()-offset-8 {
		return nil, errors.New("that file is shorter than the log says")
	}
	framed := make([]byte, 4+v.SizeInBytes+4)
	if n, err := source.ReadAt(framed, offset); n < len(framed) {
		return nil, err
	}
	size, data, checksum := framed[:4], framed[4:4+v.SizeInBytes], framed[4+v.SizeInBytes:]
	if int64(binary.BigEndian.Uint32(size)) != v.SizeInBytes {
		return nil, errors.New("it does not have the size that the log says")
	}
	if binary.BigEndian.Uint32(checksum) != crc32.ChecksumIEEE(data) {
		return nil, errors.New("it is damaged: its checksum is wrong")
	}
	return data, nil
}

func (v *deletionVector) parseBitmap(data []byte) (_ *roaring64.Bitmap, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged: %v", cause)
		}
	}()
	if len(data) < 4 || binary.LittleEndian.Uint32(data) != bitmapMagic {
		return nil, errors.New("it is damaged, or has a format that xgbrun lacks")
	}
	rows := roaring64.New()
	if _, err := rows.ReadPortableFrom(bytes.NewReader(data[4:])); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if v.StorageType == inline { // This can be slow, and the others have a checksum.
		if err := rows.Validate(); err != nil {
			return nil, fmt.Errorf("it is damaged: %w", err)
		}
	}
	if count := rows.GetCardinality(); count != uint64(v.Cardinality) {
		return nil, fmt.Errorf("it has %d rows, but the log says %d", count, v.Cardinality)
	}
	return rows, nil
}

const z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

// decodeZ85 reads ZeroMQ's base 85, which has five digits for every four bytes.
func decodeZ85(text string) (data []byte, ok bool) {
	for ; len(text) >= 5; text = text[5:] {
		var word uint64
		for i := range 5 {
			digit := strings.IndexByte(z85Digits, text[i])
			if digit < 0 {
				return nil, false
			}
			word = word*85 + uint64(digit)
		}
		if word>>32 != 0 {
			return nil, false
		}
		data = binary.BigEndian.AppendUint32(data, uint32(word))
	}
	return data, text == ""
}
