package azure

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

// maxClockSkew is how far the time of a signed request may be from the server's.
const maxClockSkew = 15 * time.Minute

var (
	// damagedCodes are for a request that did not arrive as it was sent.
	damagedCodes = []string{"Md5Mismatch", "Crc64Mismatch"}
	// changedCodes are for a condition that does not hold. Only ranges that a blob had are asked for.
	changedCodes = []string{"ConditionNotMet", "BlobAlreadyExists", "InvalidRange"}
	// privateCodes are what a container that is not public tells a request without credentials, besides 401 and 403.
	privateCodes = []string{"PublicAccessNotPermitted", "ResourceNotFound"}
)

// explain turns an error of the SDK into one for the user. It is bad input only if running the job again cannot help.
// The SDK's own words are not used, since they hold the URL.
func (c *client) explain(path string, err error) error {
	if renewal, ok := errors.AsType[renewalError](err); ok {
		failure := fault.Failed("%s: cannot renew the Azure credentials: %s", path, describe(renewal.error))
		if isTemporary(renewal.error) {
			return cloud.Temporary(failure)
		}
		return cloud.BadCredentials(failure)
	}
	refusal, answered := errors.AsType[*azcore.ResponseError](err)
	if !answered {
		return cloud.Unreachable(path, err)
	}

	status := refusal.StatusCode
	code := cmp.Or(refusal.ErrorCode, strconv.Itoa(status))
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case cloud.IsTemporaryStatus(status) || slices.Contains(damagedCodes, code):
		return cloud.Unavailable(path, code)
	case c.anonymous && (denied || slices.Contains(privateCodes, code)):
		return cloud.BadCredentials(fault.File(path, "", "found no Azure credentials, and the server refuses a request without them (%s); "+
			"set %s, or AZURE_STORAGE_ACCOUNT with a key or a SAS token, or run az login", code, connectionVariable))
	case status == http.StatusNotFound:
		return cloud.Missing(path)
	case slices.Contains(changedCodes, code):
		return cloud.Changed(path)
	case code == "InvalidBlockList":
		return cloud.UploadDropped(path, code)
	case code == "BlobArchived" || code == "BlobBeingRehydrated":
		return cloud.Archived(path, code)
	case denied && !c.expiry.IsZero() && serverTime(refusal.RawResponse).After(c.expiry):
		return fault.Failed("%s: the Azure credentials have expired (%s); renew the SAS token, and run the job again", path, code)
	case code == "AuthenticationFailed" && time.Since(serverTime(refusal.RawResponse)).Abs() > maxClockSkew:
		return cloud.ClockSkewed(path, code)
	case status == http.StatusUnauthorized:
		return cloud.BadCredentials(fault.File(path, "", "the server refuses (%s); check the credentials", code))
	case code == "AuthorizationPermissionMismatch":
		return fault.File(path, "", "the server refuses (%s); check the credentials: an identity needs a role such as "+
			"Storage Blob Data Contributor, and a SAS token the permissions to read, list, write and delete", code)
	}
	return fault.File(path, "", "the server refuses (%s); check the credentials, the permissions and the account's firewall", code)
}

// serverTime returns when a server answered by its own clock, or else the time now.
func serverTime(response *http.Response) time.Time {
	if stated, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		return stated
	}
	return time.Now()
}

// isTemporary reports whether an identity has failed for a reason that may pass: with such a status, or with no answer.
func isTemporary(err error) bool {
	failure, ok := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if !ok || failure.RawResponse == nil {
		return ok
	}
	status := failure.RawResponse.StatusCode
	return cloud.IsTemporaryStatus(status) || status == http.StatusGone // A machine's identity service says so while it is updated.
}

// describe words the failure of an identity. The SDK tells of each source that it tried, and only the last one counts.
func describe(err error) string {
	text := strings.ReplaceAll(err.Error(), "\n\t\t", " ")
	if last := strings.LastIndex(text, "\n\t"); last >= 0 {
		text = text[last:]
	}
	text, _, _ = strings.Cut(text, "To troubleshoot")
	return cloud.OneLine(strings.ReplaceAll(text, "--", ""))
}
