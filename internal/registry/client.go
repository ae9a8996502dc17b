package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/keyheat/keyheat/internal/policy"
)

// These hold for a schema together with all that it refers to.
const (
	lookupTimeout  = 5 * time.Second
	maxSchemaBytes = 1 << 20
	maxReferences  = 100
)

// maxAnswerBytes leaves room for the escapes in a schema's text.
const maxAnswerBytes = 2 * maxSchemaBytes

var errSchemaTooLarge = fmt.Errorf("it is past the limit of %d MiB or %d references", maxSchemaBytes>>20, maxReferences)

// A schema is what is needed to read its values.
type schema struct {
	language sr.SchemaType
	root     *node // of an Avro schema
	bytes    int   // of the text that root was made from
}

// A client asks the registry for schemas.
type client struct{ registry *sr.Client }

func newClient(config policy.SchemaRegistry) (*client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if config.TLS != nil {
		var err error
		transport.TLSClientConfig, err = config.TLS.Config()
		if err != nil {
			return nil, err
		}
	}
	options := []sr.ClientOpt{sr.URLs(config.URL), sr.UserAgent("keyheat"), sr.HTTPClient(&http.Client{Transport: limitedAnswers{transport}})}
	if config.Username != "" {
		options = append(options, sr.BasicAuth(config.Username, config.Password))
	}
	registry, err := sr.NewClient(options...)
	return &client{registry}, err
}

// limitedAnswers exists because sr reads an answer to its end.
type limitedAnswers struct{ http.RoundTripper }

func (l limitedAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

func (c *client) fetch(id schemaID) (*schema, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	registered, err := c.byID(ctx, id)
	if err != nil {
		return nil, lookupFailure(id, err)
	}
	if registered.Type != sr.TypeAvro {
		return &schema{language: registered.Type}, nil
	}
	parts := &schemaParts{seen: map[version]bool{}}
	err = c.gather(ctx, registered, parts)
	if err != nil {
		return nil, lookupFailure(id, err)
	}
	root, err := compile(parts.texts)
	if err != nil {
		return nil, fmt.Errorf("%w: schema %v is not valid Avro: %w", BadSchema, id, err)
	}
	return &schema{language: sr.TypeAvro, root: root, bytes: parts.bytes}, nil
}

func (c *client) byID(ctx context.Context, id schemaID) (sr.Schema, error) {
	if id.guid == "" {
		return c.registry.SchemaByID(ctx, id.number)
	}
	found, err := c.registry.SchemaByGUID(ctx, id.guid)
	return found.Schema, err
}

type version struct {
	subject string
	number  int
}

// schemaParts has a schema's text after the texts that it refers to.
type schemaParts struct {
	texts []string
	bytes int
	seen  map[version]bool
}

func (c *client) gather(ctx context.Context, registered sr.Schema, parts *schemaParts) error {
	parts.bytes += len(registered.Schema)
	if parts.bytes > maxSchemaBytes || len(parts.seen) > maxReferences {
		return errSchemaTooLarge
	}
	for _, reference := range registered.References {
		wanted := version{reference.Subject, reference.Version}
		if parts.seen[wanted] {
			continue
		}
		parts.seen[wanted] = true
		// A topic's records may outlast their schema's subject.
		referred, err := c.registry.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), wanted.subject, wanted.number)
		if err != nil {
			return err
		}
		err = c.gather(ctx, referred.Schema, parts)
		if err != nil {
			return err
		}
	}
	parts.texts = append(parts.texts, registered.Schema)
	return nil
}

func lookupFailure(id schemaID, err error) error {
	refusal, refused := errors.AsType[*sr.ResponseError](err)
	switch {
	case errors.Is(err, errSchemaTooLarge), errors.As(err, new(*http.MaxBytesError)):
		return fmt.Errorf("%w: schema %v cannot be used: %w", BadSchema, id, errSchemaTooLarge)
	case refused && refusal.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%w: kafka.schema_registry lacks schema %v, or one that it refers to: see that it is the producers' registry", UnknownSchema, id)
	}
	return fmt.Errorf("%w: kafka.schema_registry did not give schema %v: %s", Unavailable, id, whyUnavailable(err))
}

// whyUnavailable quotes only errors that cannot hold the answer, in which a proxy may echo the password.
func whyUnavailable(err error) string {
	var (
		refusal   *sr.ResponseError
		untrusted *tls.CertificateVerificationError
		network   *net.OpError
	)
	switch {
	case errors.As(err, &refusal):
		text := fmt.Sprintf("it answered %d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))
		if refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden {
			text += " (check its username and password)"
		}
		return text
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("no answer in %v", lookupTimeout)
	case errors.As(err, &untrusted):
		return untrusted.Error() + " (check its tls.ca_file and server_name)"
	case errors.As(err, &network):
		return network.Error()
	case errors.As(err, new(*url.Error)):
		return "it hung up, or does not speak the protocol in its url"
	}
	return "its answer is not a schema (check its url)"
}
