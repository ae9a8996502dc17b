package secrets

import (
	"strings"
	"testing"
)

func TestTheQuickTestSeesAMarkAnywhereInAKey(t *testing.T) {
	for length := range 80 {
		for at := range length + 1 {
			for _, filler := range []string{"k", "\x00", "\xff"} {
				before, after := strings.Repeat(filler, at), strings.Repeat(filler, length-at)
				for _, mark := range []string{"?", "%3Fa", "://@"} {
					if !MayHide(before + mark + after) {
						t.Fatalf("%q was passed over", before+mark+after)
					}
				}
			}
		}
	}
}
