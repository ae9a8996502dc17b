package policy

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
)

func parseDetect(settings string) (*Policy, error) {
	return Parse("policy.yaml", fmt.Appendf(nil, "sources: [{name: a}]\ndetect: {%s}", settings), os.LookupEnv)
}

func TestEveryThresholdIsValidated(t *testing.T) {
	for field := range reflect.TypeFor[Detect]().Fields() {
		name, value := field.Tag.Get("yaml"), "0"
		if field.Type.Name() == "Duration" {
			value = "-1s"
		}
		if _, err := parseDetect(name + ": " + value); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %s gave %v", name, value, err)
		}
	}
}
