package main

import (
	"cmp"
	"maps"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
)

// inputFlags say how to read a log. They override the policy's source.
type inputFlags struct {
	config, source string
	fields         []string
	access         ingest.Config
	store          storeFlags // for the commands that can collect
	visits         bool       // the command reads from Kafka, so it needs none of the sinks' secrets
}

func (f *inputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	configFlag(cmd, &f.config, false)
	flags.StringVar(&f.source, "source", "", "the `name` of one of the policy's sources")
	choiceFlag(cmd, &f.access.Format, "format", "", "the log's format, if it is not recognised", ingest.Formats()...)
	choiceFlag(cmd, &f.access.Spans, "spans", "", "which of OTLP's spans to read, if not a server's", "server", "db")
	flags.StringArrayVar(&f.fields, "field", nil, "where the log keeps a field, as `NAME=PATH`; repeatable")
	flags.StringVar(&f.access.LogFormat, "log-format", "", "nginx's log_format `string`")
	flags.StringSliceVar(&f.access.Columns, "columns", nil, "the `names` of the columns, when there is no header")
	flags.StringSliceVar(&f.access.ThrottleStatuses, "throttle-statuses", nil, "the `statuses` that mean throttled (default 429)")
	choiceFlag(cmd, &f.access.TimeIs, "time-is", "", "which moment of a request the log gives", "start", "end")
	flags.StringVar(&f.access.TimeLayout, "time-layout", "", "a Go time `layout`, for a spelling that is not recognised")
	flags.StringVar(&f.access.TimeZone, "time-zone", "", "the `zone` of times that name none (default UTC)")
}

// load returns the policy and the chosen source, with the flags applied to it.
func (f *inputFlags) load() (*policy.Policy, *policy.Source, error) {
	p, err := f.loadPolicy()
	if err != nil {
		return nil, nil, err
	}
	source, err := f.choose(p)
	return p, source, err
}

func (f *inputFlags) loadPolicy() (p *policy.Policy, err error) {
	switch {
	case f.config == "":
		p = policy.Default(cmp.Or(f.source, f.store.sourceName(), wording.UnnamedSource))
	case f.visits:
		p, err = policy.LoadToVisit(f.config)
	default:
		p, err = policy.Load(f.config)
	}
	if err != nil {
		return nil, usageError{err}
	}
	return p, nil
}

// choose returns the one source that is meant, with the flags applied to it.
func (f *inputFlags) choose(p *policy.Policy) (*policy.Source, error) {
	source, err := p.Source(f.source)
	if err != nil {
		return nil, usageError{err}
	}
	return source, f.apply(source)
}

func (f *inputFlags) apply(source *policy.Source) error {
	if f.store.url != "" || f.store.monitor != "" {
		return f.store.apply(source)
	}
	if watchesTopic(source) && f.access.Format == "" {
		if f.visits {
			return nil
		}
		return usagef("source %s watches a Kafka topic itself, so it has no log: use run, or replay --from", source.Name)
	}
	return f.applyFormat(source)
}

func watchesTopic(source *policy.Source) bool { return source.Access.Format == policy.KafkaFormat }

// describeLog reports that some flag says how to read a log.
func (f *inputFlags) describeLog() bool {
	return len(f.fields) > 0 || !reflect.ValueOf(f.access).IsZero()
}

func (f *inputFlags) applyFormat(source *policy.Source) error {
	access := &source.Access.Config
	access.Format, access.LogFormat = cmp.Or(f.access.Format, access.Format), cmp.Or(f.access.LogFormat, access.LogFormat)
	access.TimeIs, access.TimeLayout = cmp.Or(f.access.TimeIs, access.TimeIs), cmp.Or(f.access.TimeLayout, access.TimeLayout)
	access.TimeZone, access.Spans = cmp.Or(f.access.TimeZone, access.TimeZone), cmp.Or(f.access.Spans, access.Spans)
	if f.access.Columns != nil {
		access.Columns = f.access.Columns
	}
	if f.access.ThrottleStatuses != nil {
		access.ThrottleStatuses = f.access.ThrottleStatuses
	}
	fields := map[string]string{}
	maps.Copy(fields, access.Fields)
	for _, field := range f.fields {
		name, path, ok := strings.Cut(field, "=")
		if !ok {
			return usagef("--field %s: want NAME=PATH, such as key=request.path", field)
		}
		fields[name] = path
	}
	access.Fields = fields
	if _, err := ingest.NewParser(*access); err != nil {
		return usageError{err}
	}
	if err := source.CheckJoinedHost(); err != nil {
		return usageError{err}
	}
	return nil
}
