package property

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/pushka/pushka/internal/refuse"
)

const (
	tokenTimeout = 5 * time.Second
	// undatedTokenLife is how long a token is reused if its endpoint does not say.
	undatedTokenLife = time.Minute
)

// tokenEndpoint is where OAUTHBEARER's tokens come from, and for whom.
type tokenEndpoint struct {
	url                     string
	clientID, secret, scope string
	encodeHeader            bool
}

// tokens holds a *sharedToken for each tokenEndpoint, so that many consumers ask for one token.
var tokens sync.Map

type sharedToken struct {
	turn  chan struct{} // a lock that a context can give up on
	token *oauth2.Token
}

// login takes from the JAAS options what the properties leave out, as Java does.
func (e tokenEndpoint) login(options jaasOptions) (sasl.Mechanism, error) {
	e.clientID, e.secret, e.scope = cmp.Or(e.clientID, options["clientId"]), cmp.Or(e.secret, options["clientSecret"]), cmp.Or(e.scope, options["scope"])
	extensions, trust := map[string]string{}, new(tlsSettings)
	rows := tlsRows(trust)
	for name, value := range options {
		if extension, ok := strings.CutPrefix(name, "extension_"); ok {
			extensions[extension] = value
		} else if apply := rows[name].apply; apply != nil {
			if err := apply(value); err != nil {
				return nil, refuse.Field(Field("sasl.jaas.config"), "%s: %v", name, err)
			}
		}
	}
	if err := trust.check(); err != nil {
		return nil, refuse.Field(Field("sasl.jaas.config"), "%v", err)
	}

	var token func(context.Context) (string, error)
	switch address, err := url.Parse(e.url); {
	case err == nil && address.Scheme == "file":
		token = func(context.Context) (string, error) {
			content, err := os.ReadFile(cmp.Or(address.Path, address.Opaque))
			return strings.TrimSpace(string(content)), err
		}
	case err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http":
		return nil, refuse.Field(Field("sasl.oauthbearer.token.endpoint.url"), "OAUTHBEARER needs an https, http or file URL here")
	case e.clientID == "" || e.secret == "":
		return nil, refuse.Field(Field("sasl.jaas.config"), "OAUTHBEARER needs a clientId and a clientSecret, here or in sasl.oauthbearer.client.credentials.*")
	default:
		token = func(ctx context.Context) (string, error) {
			config, err := trust.config(address.Hostname())
			if err != nil {
				return "", err
			}
			return e.token(ctx, config)
		}
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		value, err := token(ctx)
		return oauth.Auth{Token: value, Extensions: extensions}, err
	}), nil
}

// token asks the endpoint only when the last token is about to expire.
func (e tokenEndpoint) token(ctx context.Context, config *tls.Config) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	entry, _ := tokens.LoadOrStore(e, &sharedToken{turn: make(chan struct{}, 1)})
	shared := entry.(*sharedToken)
	select {
	case shared.turn <- struct{}{}:
		defer func() { <-shared.turn }()
	case <-ctx.Done():
		return "", fmt.Errorf("the token endpoint: %w", ctx.Err())
	}
	if !shared.token.Valid() {
		token, err := e.fetch(ctx, config)
		if err != nil {
			return "", err
		}
		if shared.token = token; token.Expiry.IsZero() {
			token.Expiry = time.Now().Add(undatedTokenLife)
		}
	}
	return shared.token.AccessToken, nil
}

// fetch leaves the URL and the reply's body out of its errors: either may hold a secret.
func (e tokenEndpoint) fetch(ctx context.Context, config *tls.Config) (*oauth2.Token, error) {
	var transport http.RoundTripper = &http.Transport{TLSClientConfig: config, Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if !e.encodeHeader {
		transport = rawBasicAuth{transport, e.clientID, e.secret}
	}
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	grant := clientcredentials.Config{
		ClientID: e.clientID, ClientSecret: e.secret, TokenURL: e.url, Scopes: strings.Fields(e.scope), AuthStyle: oauth2.AuthStyleInHeader,
	}
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, fmt.Errorf("the token endpoint answered %s", strings.TrimSpace(refusal.Response.Status+" "+refusal.ErrorCode))
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("the token endpoint: %w", err)
	}
	return token, nil
}

// rawBasicAuth sends credentials as Java does by default; oauth2 always URL-encodes them.
type rawBasicAuth struct {
	next           http.RoundTripper
	user, password string
}

func (a rawBasicAuth) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.SetBasicAuth(a.user, a.password)
	return a.next.RoundTrip(req)
}
