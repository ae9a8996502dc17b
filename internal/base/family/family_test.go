package family

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/internal/base/glob"
	"github.com/keyheat/keyheat/internal/testkit/property"
)

func familyOf(key string) string { return string(Namer{}.Append(nil, []byte(key))) }

var examples = map[string]string{
	"user:12:feed":                    "user:*:feed",
	"user:-12:feed":                   "user:*:feed",
	"user:12:34":                      "user:*:*",
	"/api/report/77?from=2026-01-02":  "/api/report/*?from=*",
	"/search?q=red+shoes&page=&exact": "/search?q=*&page=*&exact",
	"/app.css?1550939704":             "/app.css?*",
	"/a?ids[0]=x&next=/b?c=d":         "/a?ids[*]=*&next=*",
	"{tenant42}:cart:9f":              "{tenant*}:cart:*",
	"USER#123":                        "USER#*",
	"SKU12345":                        "SKU*",
	"user12feed":                      "user*feed",
	"orders_pkey=5":                   "orders_pkey=*",
	"img_8f3a2c.jpg":                  "img_*.jpg",
	"img_123456.jpg":                  "img_*.jpg",
	"img_fbcade.jpg":                  "img_*.jpg",
	"thumb/1920x1080/7.png":           "thumb/*/*.png",
	"block:0xDeadBeef":                "block:*",
	"limit:203.0.113.66":              "limit:*",
	"/v2/orders/7":                    "/v2/orders/*",
	"/wiki/A%20B%C3%A9/7":             "/wiki/A%20B%C3%A9/*",
	"商品:12":                           "商品:*",
	"day:02-Jan-2026":                 "day:*",
	"at:20260102T140207Z":             "at:*",
	"at:2026-01-02 14:02:07.5+01:00":  "at:*",
	"o:01JGZ4Q8X7M2N5P9R3T6V0W1YB":    "o:*",
	"cus_NfgrQeUzNV2Hxb_cards":        "cus_*_cards",
	"s:V1StGXR8_Z5jdHi6B-myT":         "s:*",
	"s:q83v/Ej+Rk5Zz0x9Lw==:data":     "s:*:data",
	"/files/q83vEjRk5Zz0/raw":         "/files/*/raw",
	"login:jo.doe+x@mail.example:n":   "login:*:n",
	"/u/jo%40mail.example/inbox":      "/u/*/inbox",
	"/npm/react@18.2.0":               "/npm/react@*",
	"logo@2x.png":                     "logo@*.png",
	"session:~37094c20b6af91aac113":   "session:*",
	"a~37094c20b6af91aac113feed":      "a*feed",
	"{~37094c20b6af91aac113}:cart":    "{*}:cart",

	"Job_face0000-dead-beef-cafe-feedfacecafe": "Job_*",
}

func TestVaryingPartsAreReplaced(t *testing.T) {
	for key, want := range examples {
		if got := familyOf(key); got != want {
			t.Errorf("%s: got %s, want %s", key, got, want)
		}
	}
}

func TestWordsStay(t *testing.T) {
	for key := range strings.FieldsSeq(`decade Facade feed db add v2 V10 v1beta1 s3 oauth2 utf8 k8s i18n sha256 intro.mp4 / ? *
		config:flags getUserById HTTPServerConfig ProductCatalog USER_PROFILE user-Settings_Page /~jo/index.html
		internationalization recommendations featureflags postgresql XMLHttpRequest leaderboard may`) {
		if got := familyOf(key); got != key {
			t.Errorf("%s became %s", key, got)
		}
	}
}

func TestTheFirstPatternThatMatchesIsTheFamily(t *testing.T) {
	namer := Namer{Patterns: []string{"user:*:feed", "user:*"}}
	for key, want := range map[string]string{"user:jo:feed": "user:*:feed", "user:jo:cart": "user:*", "cart:7": "cart:*"} {
		if got := string(namer.Append(nil, []byte(key))); got != want {
			t.Errorf("%s: got %s, want %s", key, got, want)
		}
	}
}

func TestAppendLeavesWhatOutHolds(t *testing.T) {
	for _, before := range []string{"*", "*-"} {
		if got := string(Namer{}.Append([]byte(before), []byte("7:a"))); got != before+"*:a" {
			t.Errorf("after %s: got %s", before, got)
		}
	}
}

var shapes = []string{"user:%s:feed", "/api/report/%s?from=1", "{tenant42}:cart:%s", "USER#%s", "orders_pkey=%s", "%s"}

func TestKeysOfOneShapeHaveOneFamily(t *testing.T) {
	moment := rapid.Custom(func(t *rapid.T) string {
		zone := time.FixedZone("", 1800*rapid.IntRange(-20, 20).Draw(t, "zone"))
		layout := rapid.SampledFrom([]string{time.RFC3339Nano, time.DateOnly, time.DateTime, "20060102T150405Z", "02-Jan-2006"})
		return time.Unix(0, rapid.Int64Min(0).Draw(t, "at")).In(zone).Format(layout.Draw(t, "layout"))
	})
	ids := rapid.OneOf(moment, rapid.StringMatching(`-?[0-9]{1,20}|[0-9a-f]{8,64}|[0-9A-F]{8,64}|~[0-9a-f]{20}|`+
		`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[a-z][a-z0-9._]{0,12}@[a-z]{1,9}\.example`))
	property.Check(t, func(t *rapid.T) {
		shape := rapid.SampledFrom(append(shapes, "img_%s.jpg")).Draw(t, "shape")
		id := ids.Draw(t, "id")
		if strings.Contains(id, "@") && strings.HasPrefix(shape, "img") {
			t.Skip("img_ and .jpg may be part of the address")
		}
		if got, want := familyOf(fmt.Sprintf(shape, id)), familyOf(fmt.Sprintf(shape, "1")); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

// A random token can happen to read as words, so the promise is a share.
func TestNearlyAllRandomTokensAreReplaced(t *testing.T) {
	const (
		base36 = "0123456789abcdefghijklmnopqrstuvwxyz"
		base62 = base36 + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
		tries  = 3000
	)
	random := rand.New(rand.NewPCG(1, 2))
	drawn := func(letters string, n int) func() string {
		return func() string {
			token := make([]byte, n)
			for i := range token {
				token[i] = letters[random.IntN(len(letters))]
			}
			return string(token)
		}
	}
	for name, c := range map[string]struct {
		token func() string
		share float64
	}{
		"ULID":         {drawn("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 26), 0.998},
		"long base62":  {drawn(base62, 22), 0.995},
		"long base36":  {drawn(base36, 25), 0.995},
		"base64url":    {drawn(base62+"-_", 21), 0.97},
		"base64":       {func() string { return base64.StdEncoding.EncodeToString([]byte(drawn(allBytes(), 16)())) }, 0.97},
		"short base62": {drawn(base62, 8), 0.94},
		"short base36": {drawn(base36, 8), 0.85},
		"short hex":    {drawn(base36[:16], 4), 0.998},
	} {
		random = rand.New(rand.NewPCG(1, 2))
		replaced := 0.0
		for i := range tries {
			shape := shapes[i%len(shapes)]
			if familyOf(fmt.Sprintf(shape, c.token())) == familyOf(fmt.Sprintf(shape, "1")) {
				replaced++
			}
		}
		if replaced/tries < c.share {
			t.Errorf("%s: %.3f were replaced, want %.3f", name, replaced/tries, c.share)
		}
	}
}

func allBytes() string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return string(all)
}

func TestAppendAllocatesNothing(t *testing.T) {
	namer, out := Namer{Patterns: []string{"never:*:matched"}}, make([]byte, 0, 256)
	for key := range examples {
		text := []byte(key)
		if allocs := testing.AllocsPerRun(3, func() { out = namer.Append(out[:0], text) }); allocs > 0 {
			t.Errorf("%s: %v allocations", key, allocs)
		}
	}
}

func FuzzAFamilyMatchesItsKey(f *testing.F) {
	for key := range examples {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		family := familyOf(key)
		if !glob.Match(family, key) || len(family) > len(key)+strings.Count(key, "=") {
			t.Fatalf("%q has the family %q", key, family)
		}
	})
}

func BenchmarkAppend(b *testing.B) {
	for name, key := range map[string]string{
		"short":   "user:1198:profile",
		"url":     "/api/v2/orders/0b9f6c1e-52d4-4c1a-9f0e-7a3d5e8b2c41/items?page=2&sort=price",
		"padding": strings.Repeat("=", 16000),
		"longest": strings.Repeat("/aB-c", 3200),
	} {
		b.Run(name, func(b *testing.B) {
			var out []byte
			for text := []byte(key); b.Loop(); {
				out = Namer{}.Append(out[:0], text)
			}
		})
	}
}
