package azure

import (
	"cmp"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

const (
	connectionVariable = "AZURE_STORAGE_CONNECTION_STRING"
	publicSuffix       = "core.windows.net"
)

// knownSuffixes end the host names of Microsoft's clouds. A path may come from a table's log or another's job, and must not
// be able to send this machine's token to just any host.
var knownSuffixes = []string{publicSuffix, "core.chinacloudapi.cn", "core.usgovcloudapi.net", "fabric.microsoft.com"}

// settings say how to reach one account. Any field may be empty. No message may show key or sas.
type settings struct {
	account, suffix string
	// endpoint is the URL of the account's Blob service.
	endpoint string
	key, sas string
}

// readSettings takes the variables that Azure's own tools use, and the other names that data tools have for them.
func readSettings() (settings, error) {
	if text := os.Getenv(connectionVariable); text != "" {
		return parseConnectionString(text)
	}
	return settings{
		account:  cmp.Or(os.Getenv("AZURE_STORAGE_ACCOUNT"), os.Getenv("AZURE_STORAGE_ACCOUNT_NAME")),
		endpoint: os.Getenv("AZURE_STORAGE_SERVICE_ENDPOINT"),
		key:      cmp.Or(os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_ACCOUNT_KEY"), os.Getenv("AZURE_STORAGE_ACCESS_KEY")),
		sas:      os.Getenv("AZURE_STORAGE_SAS_TOKEN"),
	}, nil
}

// parseConnectionString is ours since the SDK's does not tell the account, and takes no string without a secret.
func parseConnectionString(text string) (settings, error) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(text, ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		fields[strings.ToLower(name)] = value
	}
	s := settings{
		account: fields["accountname"], suffix: fields["endpointsuffix"], endpoint: fields["blobendpoint"],
		key: fields["accountkey"], sas: fields["sharedaccesssignature"],
	}
	if s.account == "" && s.endpoint == "" {
		return settings{}, fault.Input("%s has neither AccountName nor BlobEndpoint; set it as Azure's portal shows it", connectionVariable)
	}
	if s.endpoint == "" && fields["defaultendpointsprotocol"] == "http" {
		s.endpoint = "http://" + s.account + ".blob." + cmp.Or(s.suffix, publicSuffix)
	}
	return s, nil
}

// location is the container that a path leads to. Its account is empty if the settings give only an endpoint.
type location struct{ container, account, suffix string }

var (
	containerName = regexp.MustCompile(`^[\w$ -]+$`)
	accountHost   = regexp.MustCompile(`^([a-z0-9-]+)\.(?:dfs|blob)\.([a-z0-9.-]+)$`)
)

// locate returns the container of a path, and the settings for its account. A key, a SAS token or an endpoint that is set
// for one account is not used for another.
func locate(path string) (location, settings, error) {
	s, err := readSettings()
	if err != nil {
		return location{}, settings{}, err
	}
	if endpoint, err := url.Parse(s.endpoint); err == nil {
		if found := accountHost.FindStringSubmatch(endpoint.Hostname()); found != nil {
			s.account = cmp.Or(s.account, found[1])
			s.suffix = cmp.Or(s.suffix, found[2])
		}
	}

	bucket, _ := cloud.SplitPath(path)
	name, host, hasHost := strings.Cut(bucket, "@")
	found := accountHost.FindStringSubmatch(strings.ToLower(host))
	at := location{container: name, account: s.account, suffix: cmp.Or(s.suffix, publicSuffix)}
	switch {
	case !containerName.MatchString(name) || (hasHost && found == nil):
		return location{}, settings{}, fault.File(path, "",
			"it must have the form az://container/path or abfss://container@account.dfs.%s/path", publicSuffix)
	case !hasHost && s.account == "" && s.endpoint == "":
		return location{}, settings{}, fault.File(path, "", "it names no storage account; set AZURE_STORAGE_ACCOUNT or %s, "+
			"or write abfss://%s@account.dfs.%s/path", connectionVariable, name, publicSuffix)
	case !hasHost:
		return at, s, nil
	}

	named := location{container: name, account: found[1], suffix: found[2]}
	if !slices.Contains(knownSuffixes, named.suffix) && named.suffix != s.suffix {
		return location{}, settings{}, fault.File(path, "", "%s is not in one of Azure's clouds; if it is in a private one, "+
			"give EndpointSuffix=%s in %s", host, named.suffix, connectionVariable)
	}
	if s.account != "" && (s.account != named.account || cmp.Or(s.suffix, named.suffix) != named.suffix) {
		return named, settings{}, nil
	}
	if s.account == "" && s.endpoint != "" { // Nothing says that the endpoint is this account's.
		return named, settings{}, nil
	}
	return named, s, nil
}

// containerURL returns the URL of a container, without credentials.
func containerURL(at location, s settings) (string, error) {
	endpoint := cmp.Or(s.endpoint, "https://"+at.account+".blob."+at.suffix)
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Host == "" || parsed.RawQuery != "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return "", fault.Input("the Azure settings name no valid account or endpoint; an endpoint has the form https://account.blob.%s",
			publicSuffix)
	}
	return strings.TrimSuffix(endpoint, "/") + "/" + url.PathEscape(at.container), nil
}
