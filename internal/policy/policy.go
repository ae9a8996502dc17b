// Package policy reads and validates the policy file.
package policy

// A Policy is the whole file.
type Policy struct {
	Listen string `yaml:"listen"`
	HTTP   HTTP   `yaml:"http"`
	Notify Notify `yaml:"notify"`
}
