package azure

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

const scope = "https://storage.azure.com/.default"

// client reaches one container with the machine's settings, as they were at one time.
type client struct {
	container *container.Client
	// anonymous says that requests go without credentials, which only a public container accepts.
	anonymous bool
	// expiry is the end of the SAS token. It is zero if that is not known, or if none is used.
	expiry time.Time
}

// connect makes the client for the container of a path, with the first that there is of a key, a SAS token and an identity.
func connect(ctx context.Context, path string, limits cloud.Limits) (*client, error) {
	at, s, err := locate(path)
	if err != nil {
		return nil, err
	}
	address, err := containerURL(at, s)
	if err != nil {
		return nil, err
	}
	options := &container.ClientOptions{}
	options.Transport = cloud.NewClient(limits)
	options.Retry.MaxRetries = -1 // The session retries.

	switch {
	case s.key != "":
		return connectWithKey(address, at.account, s.key, options)
	case s.sas != "":
		return connectWithSAS(address, s.sas, options)
	}
	return connectWithIdentity(ctx, address, options)
}

func connectWithKey(address, account, key string, options *container.ClientOptions) (*client, error) {
	if account == "" {
		return nil, fault.Input("the Azure settings have a key, but not the name of its account; set that too")
	}
	credential, err := container.NewSharedKeyCredential(account, key)
	if err != nil {
		return nil, fault.Input("the key of the Azure account %s is not base64; check the credentials", account)
	}
	made, err := container.NewClientWithSharedKeyCredential(address, credential, options)
	return &client{container: made}, err
}

func connectWithSAS(address, token string, options *container.ClientOptions) (*client, error) {
	query, err := url.ParseQuery(strings.TrimPrefix(strings.TrimSpace(token), "?"))
	if err != nil || !query.Has("sig") {
		return nil, fault.Input("the Azure SAS token does not have the form sv=...&sig=...; check the credentials")
	}
	query.Set("sig", strings.ReplaceAll(query.Get("sig"), " ", "+")) // Some tools print its base64 unescaped.
	c := &client{}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly} {
		if expiry, err := time.Parse(layout, query.Get("se")); err == nil {
			c.expiry = expiry
		}
	}
	c.container, err = container.NewClientWithNoCredential(address+"?"+query.Encode(), options)
	return c, err
}

// connectWithIdentity uses DefaultAzureCredential, or no credentials if that finds none.
func connectWithIdentity(ctx context.Context, address string, options *container.ClientOptions) (*client, error) {
	identityOptions := &azidentity.DefaultAzureCredentialOptions{}
	identityOptions.Transport = options.Transport
	identityOptions.Retry.MaxRetries = -1
	source, err := azidentity.NewDefaultAzureCredential(identityOptions)
	if err != nil {
		return nil, fault.Input("cannot read the Azure settings: %s", cloud.OneLine(err.Error()))
	}
	first, err := source.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}, EnableCAE: true})
	_, foundButFailed := errors.AsType[*azidentity.AuthenticationFailedError](err)
	switch {
	case err == nil && !strings.HasPrefix(address, "https://"):
		return nil, fault.Input("the token of an Azure identity is not sent without TLS; give an https endpoint, a key or a SAS token")
	case err == nil:
		made, err := container.NewClient(address, identity{source: source, first: first}, options)
		return &client{container: made}, err
	case ctx.Err() != nil:
		return nil, fault.Cancelled(ctx)
	case !foundButFailed:
		made, err := container.NewClientWithNoCredential(address, options)
		return &client{container: made, anonymous: true}, err
	case isTemporary(err):
		return nil, cloud.Temporary(fault.Failed("cannot get Azure credentials for now: %s", describe(err)))
	}
	return nil, fault.Input("cannot get the Azure credentials that the settings name: %s; check the credentials", describe(err))
}

// identity hands out the tokens of a source that has given a first one.
type identity struct {
	source azcore.TokenCredential
	first  azcore.AccessToken
}

func (i identity) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	// The SDK asks again five minutes before the end. A source such as the Azure CLI keeps no token, and takes a second for one.
	if time.Until(i.first.ExpiresOn) > 10*time.Minute && options.Claims == "" {
		return i.first, nil
	}
	token, err := i.source.GetToken(ctx, options)
	if err != nil {
		return token, renewalError{err}
	}
	return token, nil
}

// renewalError tells the failure of an identity from that of the request which needed its token.
type renewalError struct{ error }
