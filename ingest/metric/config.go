package metric

// Config says how to read partition metrics. The zero value reads native ones.
type Config struct {
	// Format is empty to recognise it.
	Format string `yaml:"format"`
}
