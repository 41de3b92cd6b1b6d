package gcs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"time"

	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

const (
	// statusResumeIncomplete is the answer to each part of an upload but the last.
	statusResumeIncomplete = 308
	// cancelWait bounds giving up an upload.
	cancelWait = 5 * time.Second
)

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// uploadRequest returns the request that starts an upload of some kind. Its body describes the object.
func uploadRequest(path, kind string, data *io.SectionReader) (request, error) {
	_, key := cloud.SplitPath(path)
	if key == "" {
		return request{}, cloud.NoKey(path)
	}
	digest, err := cloud.MD5(data)
	if err != nil {
		return request{}, err
	}
	description, err := json.Marshal(map[string]any{"name": key, "md5Hash": digest})
	return request{
		method: http.MethodPost, path: path, target: "/upload" + objectsOf(path), query: url.Values{"uploadType": {kind}, "name": {key}},
		header: http.Header{"Content-Type": {"application/json"}}, body: []*io.SectionReader{section(description)},
	}, err
}

// wholeUpload returns the one request that stores a small object.
func wholeUpload(path string, data *io.SectionReader) (request, error) {
	r, err := uploadRequest(path, "multipart", data)
	if err != nil {
		return request{}, err
	}
	boundary := rand.Text()
	r.header.Set("Content-Type", "multipart/related; boundary="+boundary)
	r.body = []*io.SectionReader{
		section(fmt.Appendf(nil, "--%s\r\nContent-Type: application/json\r\n\r\n", boundary)),
		r.body[0],
		section(fmt.Appendf(nil, "\r\n--%s\r\nContent-Type: application/octet-stream\r\n\r\n", boundary)),
		data,
		section(fmt.Appendf(nil, "\r\n--%s--\r\n", boundary)),
	}
	return r, nil
}

func (s store) Put(ctx context.Context, path string, data *io.SectionReader) error {
	if data.Size() > cloud.PartSize {
		return s.putInParts(ctx, path, data)
	}
	r, err := wholeUpload(path, data)
	if err != nil {
		return err
	}
	return s.call(ctx, r, nil)
}

func (s store) PutIf(ctx context.Context, path string, data []byte, replaces string) (version string, err error) {
	r, err := wholeUpload(path, section(data))
	if err != nil {
		return "", err
	}
	r.query.Set("ifGenerationMatch", cmp.Or(replaces, "0")) // 0 stands for no object.
	var stored resource
	if err := s.call(ctx, r, &stored); err != nil {
		return "", err
	}
	if stored.Generation == "" {
		return "", cloud.ErrNoConditions
	}
	return stored.Generation, nil
}

// CheckPut begins an upload in parts and gives it up. That takes the permission to write, but makes no object.
func (s store) CheckPut(ctx context.Context, path string) error {
	address, err := s.beginUpload(ctx, path, section(nil))
	if err != nil {
		return err
	}
	s.cancelUpload(ctx, path, address)
	return nil
}

func (s store) putInParts(ctx context.Context, path string, data *io.SectionReader) error {
	address, err := s.beginUpload(ctx, path, data)
	if err != nil {
		return err
	}
	for offset, done := int64(0), false; !done; {
		offset, done, err = s.sendPart(ctx, path, address, data, offset)
		if errors.Is(err, fs.ErrNotExist) {
			return cloud.UploadDropped(path, "404")
		}
		if err != nil {
			s.cancelUpload(ctx, path, address)
			return err
		}
	}
	return nil
}

// beginUpload returns the URL that takes the parts. Whoever has it can write the object, so no message may show it.
func (s store) beginUpload(ctx context.Context, path string, data *io.SectionReader) (address string, err error) {
	r, err := uploadRequest(path, "resumable", data)
	if err != nil {
		return "", err
	}
	err = s.session.Call(ctx, path, func(c *client) error {
		response, err := c.do(ctx, r)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		location, err := response.Location()
		if err != nil {
			return cloud.Unavailable(path, "its answer names no place to upload to")
		}
		address = location.String()
		return nil
	})
	return address, err
}

// sendPart sends the part at an offset. It returns how much of the file the server then has, which may be less than was sent,
// or that the object is made. A part may be sent again, since the server skips the bytes that it has.
func (s store) sendPart(ctx context.Context, path, address string, data *io.SectionReader, offset int64) (next int64, done bool, _ error) {
	part := io.NewSectionReader(data, offset, min(cloud.PartSize, data.Size()-offset))
	span := fmt.Sprintf("bytes %d-%d/%d", offset, offset+part.Size()-1, data.Size())
	r := request{method: http.MethodPut, path: path, target: address, header: http.Header{"Content-Range": {span}}}
	r.body = []*io.SectionReader{part}
	err := s.session.Call(ctx, path, func(c *client) error {
		response, err := c.do(ctx, r)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		done = response.StatusCode != statusResumeIncomplete
		if done {
			return nil
		}
		var last int64
		_, err = fmt.Sscanf(response.Header.Get("Range"), "bytes=0-%d", &last)
		next = last + 1
		if err != nil || next <= offset || next >= data.Size() {
			return cloud.Unavailable(path, "the upload makes no progress")
		}
		return nil
	})
	return next, done, err
}

// cancelUpload is a courtesy: an upload that is left open shows nowhere, costs nothing, and ends after a week.
func (s store) cancelUpload(ctx context.Context, path, address string) {
	ctx, cancel := context.WithTimeout(ctx, cancelWait)
	defer cancel()
	_ = s.session.Call(ctx, path, func(c *client) error {
		// Even success is answered with a refusal, of status 499.
		if response, err := c.do(ctx, request{method: http.MethodDelete, path: path, target: address}); err == nil {
			_ = response.Body.Close()
		}
		return nil
	})
}
