package policy

import (
	"errors"
	"reflect"

	"github.com/keyheat/keyheat/ingest"
)

// KafkaFormat takes each record of a topic for a write of its key. The topic is itself the watched store.
const KafkaFormat = "kafka"

// Access says where a source's access logs are and how to read them.
type Access struct {
	Topics        []string `yaml:"topics"`
	ingest.Config `yaml:",inline"`
}

func (a *Access) validate(c *checker, at string) {
	validateTopics(c, at+".topics", a.Topics)
	if a.Format == KafkaFormat {
		c.require(len(a.Topics) > 0, at+".topics", "name the topics to watch")
		c.require(reflect.DeepEqual(a.Config, ingest.Config{Format: KafkaFormat}), at, "the format kafka parses no value, so it takes only topics")
		return
	}
	_, err := ingest.NewParser(a.Config)
	if fault, ok := errors.AsType[*ingest.ConfigError](err); ok {
		c.require(false, at+"."+fault.Key, "%s", fault.Problem)
	} else {
		c.check(err, at)
	}
}

// describesLog reports settings that make no sense for what can be posted: native records, and OTLP.
func (a *Access) describesLog() bool {
	if a.IsOTLP() {
		return false
	}
	otherFormat := a.Format != "" && a.Format != "json"
	return otherFormat || len(a.Fields)+len(a.Columns) > 0 || a.LogFormat+a.TimeIs+a.TimeLayout+a.TimeZone != ""
}
