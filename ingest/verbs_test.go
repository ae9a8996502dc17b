package ingest

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
)

func onlyRecord(t *testing.T, cfg Config, line string) Record {
	t.Helper()
	p, err := NewParser(cfg)
	if err != nil {
		t.Fatal(err)
	}
	records, err := p.Parse([]byte(line), nil)
	if err != nil || len(records) != 1 {
		t.Fatalf("%s gives %d records and %v", line, len(records), err)
	}
	return records[0]
}

func combinedWith(request string) string {
	return `192.0.2.1 - - [01/Mar/2026:14:00:01 +0000] "` + request + `" 200 10`
}

func TestAnOperationKeepsItsNameAndNothingElse(t *testing.T) {
	for op, want := range map[string]string{
		"read": "read", "DELETE": "DELETE", " hgetall ": "hgetall", "Query": "Query", "get_item": "get_item", "JSON.GET": "JSON.GET",
		"DynamoDB_20120810.GetItem": "GetItem", "dynamodb:PutItem": "PutItem", "SELECT * FROM t WHERE mail = 'ann@example.com'": "SELECT",
		"createOrder": "createOrder", "GetUserById": "GetUserById", "ListObjectsV2": "ListObjectsV2", "REST.GET.OBJECT": "REST.GET.OBJECT",

		"AUTH hunter2": "", "session:ann": "", "ann@example.com": "", "/users/ann": "", "order-88123": "", "7": "", `\u001b[2J`: "", "<b>": "",
		"Zk3vQ9xT1bLmN0pRs7uWy2aC": "", "ghp_xKqZvTbNwRmPdLsYhGfJcB": "", "deadbeefcafebabe": "",
		strings.Repeat("get", 17): "", "get" + strings.Repeat("_", 29) + "ann@example.com": "",
	} {
		if got := onlyRecord(t, Config{}, `{"key":"k","op":"`+op+`"}`).Op; string(got) != want {
			t.Errorf("%q is named %q, want %q", op, got, want)
		}
	}
}

func TestRandomTokensAreNotTakenForOperations(t *testing.T) {
	const tokens = 2000
	named := 0
	for i := range tokens {
		sum := sha256.Sum256(fmt.Append(nil, i))
		for _, token := range []string{hex.EncodeToString(sum[:16]), base64.RawURLEncoding.EncodeToString(sum[:24])} {
			if unknownVerb([]byte(token)) != nil {
				named++
			}
		}
	}
	if named > tokens/1000 {
		t.Errorf("%d of %d tokens would be shown", named, 2*tokens)
	}
}

func TestEachFormatNamesItsOperation(t *testing.T) {
	for line, want := range map[string]string{
		combinedWith("DELETE /a HTTP/1.1"): "DELETE",
		`[2026-03-01T14:00:01.000Z] "PATCH /a HTTP/1.1" 200 - 0 10 3 2 "-" "curl" "id" "shop" "10.0.0.1:80"`: "PATCH",
		`{"request_uri":"/a","request_method":"POST"}`:                                                       "POST",
		`{"RequestPath":"/a","RequestMethod":"PUT"}`:                                                         "PUT",
		`{"url.path":"/a","http.request.method":"HEAD"}`:                                                     "HEAD",
		`{"log":"method=OPTIONS path=/a status=200"}`:                                                        "OPTIONS",
		`1772373727.1 [0 10.0.0.1:5000] "HGETALL" "cart:1"`:                                                  "HGETALL",
		`ts=1772373727.4 gid=4 type=item_store key=a status=stored cmd=cas ttl=0 clsid=1 cfd=9 size=5`:       "cas",
		`ts=1772373727.4 gid=4 type=item_get key=a status=found clsid=1 cfd=9 size=5`:                        "get",
		`{"key":"k","op":"write","op_name":"zrevrangebylex"}`:                                                "zrevrangebylex",
		`{"key":"k"}`: "",

		// A visitor can send any method.
		combinedWith("HUNTER /a HTTP/1.1"):                  "",
		`{"request_uri":"/a","request_method":"BUY-PILLS"}`: "",
	} {
		if got := onlyRecord(t, Config{}, line).Op; string(got) != want {
			t.Errorf("%s is named %q, want %q", line, got, want)
		}
	}
}

func TestAMappedOperationNeedNotBeAKnownVerb(t *testing.T) {
	const line = `{"request_uri":"/graphql","request_method":"POST","gql":"searchProducts"}`
	r := onlyRecord(t, Config{Fields: map[string]string{"op": "gql"}}, line)
	if string(r.Op) != "searchProducts" || r.Write {
		t.Errorf("as op, it gives %+v", r)
	}
	r = onlyRecord(t, Config{Fields: map[string]string{"op_name": "gql"}}, line)
	if string(r.Op) != "searchProducts" || !r.Write {
		t.Errorf("as op_name, it gives %+v", r)
	}
}

func TestAGRPCCallsOperationIsItsMethod(t *testing.T) {
	p, _ := NewParser(Config{LogFormat: `"$request"`})
	for path, want := range map[string]string{"/shop.Cart/AddItem": "AddItem", "/shop.Cart/A1b2c3d4": "", "/cart/add": "POST"} {
		if records, err := p.Parse([]byte(`"POST `+path+` HTTP/2.0"`), nil); err != nil || string(records[0].Op) != want {
			t.Errorf("%s: got %+v and %v, want %q", path, records, err, want)
		}
	}
}
