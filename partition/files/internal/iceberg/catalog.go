package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// The environment variables that say how to sign in to a catalog.
const (
	tokenVariable      = "XGBRUN_ICEBERG_TOKEN"
	credentialVariable = "XGBRUN_ICEBERG_CREDENTIAL"
	oauthURLVariable   = "XGBRUN_ICEBERG_OAUTH_URL"
	scopeVariable      = "XGBRUN_ICEBERG_SCOPE"
)

const catalogSpelling = "iceberg+https://HOST[:PORT][/BASE]/NAMESPACE.TABLE[?warehouse=NAME]"

// catalog loads one table from a REST catalog.
type catalog struct {
	// path is as the user wrote it, and has no secret.
	path string
	// api is the URL up to and with "/v1".
	api       string
	warehouse string
	namespace []string
	table     string
	// credential is CLIENT_ID:SECRET, which is exchanged for a token if there is none.
	token, credential string
	// timeout limits one request. firstPause is the time before the first retry.
	timeout, firstPause time.Duration
}

// newCatalog parses a path that table.InCatalog accepts.
func newCatalog(path string, search storage.Search) (*catalog, error) {
	scheme, _, _ := strings.Cut(path, ":")
	shown := scheme + "://..." // The rest may wrongly hold a secret.
	if search.Confined {
		return nil, fault.File(shown, "", "an Iceberg catalog is outside the agent's data roots %q; "+
			"name the table's folder or metadata file, or see xgbrun worker --data-root", search.Roots)
	}
	misspelled := fault.File(shown, "", "write a table in an Iceberg catalog as %s", catalogSpelling)
	address, err := url.Parse(strings.TrimPrefix(path, "iceberg+"))
	if err != nil || address.Host == "" || address.Fragment != "" {
		return nil, misspelled
	}
	query, err := url.ParseQuery(address.RawQuery)
	warehouse := query.Get("warehouse")
	query.Del("warehouse")
	if err != nil || address.User != nil || len(query) > 0 {
		return nil, fault.File(shown, "", "the URL of a catalog takes no credentials, and no parameter but warehouse; set %s or %s",
			tokenVariable, credentialVariable)
	}

	// The path is split before it is unescaped, so that %2E is a dot within a name.
	escaped := strings.TrimRight(cmp.Or(address.RawPath, address.EscapedPath()), "/")
	slash := strings.LastIndexByte(escaped, '/')
	names := strings.Split(escaped[slash+1:], ".")
	for i := range names {
		names[i], err = url.PathUnescape(names[i])
		if err != nil || names[i] == "" || len(names) < 2 {
			return nil, misspelled
		}
	}
	return &catalog{
		path:       path,
		api:        address.Scheme + "://" + address.Host + strings.TrimSuffix(escaped[:slash], "/v1") + "/v1",
		warehouse:  warehouse,
		namespace:  names[:len(names)-1],
		table:      names[len(names)-1],
		token:      strings.TrimSpace(os.Getenv(tokenVariable)),
		credential: strings.TrimSpace(os.Getenv(credentialVariable)),
		timeout:    time.Minute,
		firstPause: 250 * time.Millisecond,
	}, nil
}

// loadTable returns the table's metadata.
func (c *catalog) loadTable(ctx context.Context) ([]byte, error) {
	if c.token == "" && c.credential != "" {
		if err := c.signIn(ctx); err != nil {
			return nil, err
		}
	}
	address, err := c.tableURL(ctx)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Metadata json.RawMessage `json:"metadata"`
	}
	load := call{action: "load the table", method: http.MethodGet, url: address, ifMissing: "check the namespace and the table's name"}
	if err := c.do(ctx, load, &answer); err != nil {
		return nil, err
	}
	if isNull(answer.Metadata) {
		return nil, c.notACatalog(load)
	}
	return answer.Metadata, nil
}

// signIn gets a token by OAuth2's client credentials flow.
func (c *catalog) signIn(ctx context.Context) error {
	form := url.Values{"grant_type": {"client_credentials"}, "scope": {cmp.Or(os.Getenv(scopeVariable), "catalog")}}
	form.Set("client_secret", c.secret())
	if id, _, hasID := strings.Cut(c.credential, ":"); hasID {
		form.Set("client_id", id)
	}
	var answer struct {
		Token string `json:"access_token"`
	}
	signIn := call{
		action: "sign in", method: http.MethodPost, url: cmp.Or(os.Getenv(oauthURLVariable), c.api+"/oauth/tokens"), form: form,
		ifMissing: "set " + oauthURLVariable + " to the URL that hands out its tokens",
	}
	if err := c.do(ctx, signIn, &answer); err != nil {
		return err
	}
	if answer.Token == "" {
		return c.notACatalog(signIn)
	}
	c.token = answer.Token
	return nil
}

// secret returns the credential without its client id.
func (c *catalog) secret() string { return c.credential[strings.IndexByte(c.credential, ':')+1:] }

// tableURL asks the catalog how it spells its URLs.
func (c *catalog) tableURL(ctx context.Context) (string, error) {
	configure := call{
		action: "give its configuration", method: http.MethodGet, url: c.api + "/config", ifMissing: "check the URL and the warehouse",
	}
	if c.warehouse != "" {
		configure.url += "?" + url.Values{"warehouse": {c.warehouse}}.Encode()
	}
	type settings struct {
		// Both are escaped already.
		Prefix    string `json:"prefix"`
		Separator string `json:"namespace-separator"`
	}
	var config struct{ Defaults, Overrides settings }
	if err := c.do(ctx, configure, &config); err != nil {
		return "", err
	}
	address := c.api
	if prefix := strings.Trim(cmp.Or(config.Overrides.Prefix, config.Defaults.Prefix), "/"); prefix != "" {
		address += "/" + prefix
	}
	levels := make([]string, len(c.namespace))
	for i, level := range c.namespace {
		levels[i] = escape(level)
	}
	separator := cmp.Or(config.Overrides.Separator, config.Defaults.Separator, "%1F")
	return address + "/namespaces/" + strings.Join(levels, separator) + "/tables/" + escape(c.table), nil
}

// escape leaves no plus sign in a name, since some servers take it for a space.
func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }
