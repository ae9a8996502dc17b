package ingest

// Config says how to read access logs. The zero value recognises the format
// from the first lines.
type Config struct {
	// Format is one of Formats, or empty to recognise it.
	Format string `yaml:"format"`
	// Fields maps a record's field to where the log keeps it.
	Fields map[string]string `yaml:"fields"`
}
