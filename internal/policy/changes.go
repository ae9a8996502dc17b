package policy

// Changes says where deploys, campaigns and invalidations come from.
type Changes struct {
	Topics []string `yaml:"topics"`
	// Secret turns on POST /api/v1/changes. It is the bearer token, and the key of senders' signatures.
	Secret string `yaml:"secret"`
}

func (ch *Changes) validate(c *checker) {
	validateTopics(c, "changes.topics", ch.Topics)
}
