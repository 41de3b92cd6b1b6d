package cloud

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

var (
	// ErrChanged is the error for an object that is not the version which a request names.
	ErrChanged = errors.New("the object has changed")
	// ErrNoConditions is the error for a server that refuses or ignores the condition of a write.
	ErrNoConditions = fmt.Errorf("the server has no conditional writes (%w)", errors.ErrUnsupported)

	errTemporary   = errors.New("the same request may succeed later")
	errCredentials = errors.New("other credentials may succeed")
)

func because(err *job.Error, cause error) error {
	err.Err = cause
	return err
}

// Temporary marks an error after which a Session tries the request again.
func Temporary(err *job.Error) error { return because(err, errTemporary) }

// BadCredentials marks an error after which a Session reads the settings again.
func BadCredentials(err *job.Error) error { return because(err, errCredentials) }

// IsTemporaryStatus reports whether an HTTP status stands for a fault of the moment.
func IsTemporaryStatus(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// Unavailable is the error for a fault of the server or the network. It is Temporary.
func Unavailable(path, reason string) error {
	return Temporary(fault.Failed("%s: the server keeps failing, or cannot be reached: %s", path, reason))
}

// Unreachable is Unavailable for an error of an HTTP client. It leaves out the URL, which may hold a credential.
func Unreachable(path string, err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return Unavailable(path, OneLine(err.Error()))
}

// Missing is the error for an object that is not there. It is an fs.ErrNotExist.
func Missing(path string) error {
	return because(fault.File(path, "", "no such bucket or object"), fs.ErrNotExist)
}

// NoKey is the error for a path that names only a bucket, where it must name a file.
func NoKey(path string) error {
	return fault.File(path, "", "it must name a file in the bucket, as in %s", PathOf(path, "name"))
}

// Changed is the error for an object that has been replaced. It is an ErrChanged.
func Changed(path string) error {
	return because(fault.File(path, "", "the file changed while the job ran"), ErrChanged)
}

// Archived is the error for an object that cannot be read as it is stored. Here and below, code is the server's word for it.
func Archived(path, code string) error {
	return fault.File(path, "", "the object is archived (%s); restore it first", code)
}

// UploadDropped is the error for a server that no longer has the parts that it took.
func UploadDropped(path, code string) error {
	return fault.Failed("%s: the server has dropped the upload (%s)", path, code)
}

// ClockSkewed is the error for a signature that is refused for its time.
func ClockSkewed(path, code string) error {
	return fault.Failed("%s: this machine's clock is too far from the server's (%s)", path, code)
}

// OneLine makes the text of a server or an SDK fit into a message.
func OneLine(text string) string {
	const longest = 500
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > longest {
		return string(line[:longest]) + "..."
	}
	return string(line)
}
