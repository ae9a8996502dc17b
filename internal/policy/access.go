package policy

import (
	"errors"

	"github.com/keyheat/keyheat/ingest"
)

// Access says where a source's access logs are and how to read them.
type Access struct {
	Topics        []string `yaml:"topics"`
	ingest.Config `yaml:",inline"`
}

func (a *Access) validate(c *checker, at string) {
	validateTopics(c, at+".topics", a.Topics)
	_, err := ingest.NewParser(a.Config)
	if fault, ok := errors.AsType[*ingest.ConfigError](err); ok {
		c.require(false, at+"."+fault.Key, "%s", fault.Problem)
	} else {
		c.check(err, at)
	}
}
