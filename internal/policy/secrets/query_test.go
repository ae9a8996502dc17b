package secrets

import (
	"strings"
	"testing"
)

const jwt = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2lnbmVkLWJ5LW5vYm9keS1hdC1hbGw"

func shownAs(t *testing.T, key string) string {
	t.Helper()
	var h Hider
	if allocs := testing.AllocsPerRun(1, func() { h.Hide(key) }); allocs > 0 {
		t.Errorf("%v allocations for %s", allocs, key)
	}
	if name, hidden := h.Hide(key); hidden && MayHide(key) {
		return string(name)
	}
	return key
}

func TestAParameterIsMaskedByItsName(t *testing.T) {
	for name := range strings.FieldsSeq(`
		token access_token ACCESS_TOKEN accessToken access-token accesstoken access%5Ftoken %74oken id_token_hint access_token_v2 email_to oauth_token
		password passwd pwd pass Password2 new_password password_confirmation user[password] password[first] client_secret secretKey
		api_key apikey apiKey X-API-Key subscription-key private_key auth Authorization jwt otp pin code_verifier client_assertion
		X-Amz-Signature X-Amz-Credential X-Amz-Security-Token AWSAccessKeyId X-Goog-Signature GoogleAccessId sig Signature Key-Pair-Id
		session sessionid session_id JSESSIONID PHPSESSID sid _csrf SAMLResponse amp;token
		email e-mail user[email] user%5Bemail%5D user.email emails[] filter[email][eq] email__exact emailAddress login_hint
		phone phone_number phoneNo tel mobile msisdn ssn dob date_of_birth first_name lastName card_number cvv iban`) {
		if got, want := shownAs(t, "/a?id=7&"+name+"=hunter2&page=2"), "/a?id=7&"+name+"=REDACTED&page=2"; got != want {
			t.Errorf("got %s", got)
		}
	}
}

func TestAParameterIsMaskedByItsValue(t *testing.T) {
	for _, parameter := range []string{
		"q=ann@example.com", "q=ann%40example.com", "q=ann%2540example.com", "q=from:ann%2Bx@mail.example.co.uk+unread", "to=zoë@exämple.de",
		"t=" + jwt, "h=Bearer%20" + jwt, "to=%2B14155550123", "k=sk_live_" + "0a1B2c3D4e5F6g7H8i9J",
		"next=/b?token=hunter2", "next=https%3A%2F%2Fx.example%2F%3Fa%3D1%26api_key%3Dhunter2", "a=1;password=hunter2",
		"variables=%7B%22password%22%3A%22hunter2%22%7D",
		"code=SplxlOBeZQQYbYS6WxSbIA", "code=4/0AX4XfWh", "state=af0ifjsldkj", "code=4%2F0AX4XfWh8kQz-Lm3pR", "key=9f86d081884c7d659a2feaa0c55ad015", "Policy=eyJTdGF0ZW1lbnQiOlt7IlJlc291cmNl",
	} {
		name, _, _ := strings.Cut(parameter, "=")
		if got := shownAs(t, "/a?"+parameter+"&id=7"); got != "/a?"+name+"=REDACTED&id=7" {
			t.Errorf("got %s", got)
		}
	}
	for key, want := range map[string]string{
		"/a?ann@example.com":                     "/a?REDACTED",
		"/a?id=7&ann%40example.com=1":            "/a?id=7&REDACTED",
		"/a?" + jwt + "&id=7":                    "/a?REDACTED&id=7",
		"/oauth/callback?code=abc&state=xyz&v=2": "/oauth/callback?code=REDACTED&state=REDACTED&v=2",
		"page:/a?token=a=b&&token=c&":            "page:/a?token=REDACTED&&token=REDACTED&",
	} {
		if got := shownAs(t, key); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOrdinaryParametersAreKept(t *testing.T) {
	for parameter := range strings.FieldsSeq(`
		id=7 id=550e8400-e29b-41d4-a716-446655440000 keyword=shoes author=ann sort_key=price page=2 key=product:7 key=homepage_banner_v2 code=SUMMERSALE2026 state=new-hampshire code=US state=CA
		country_code=DE page_token=CiAKGjBpNDd2Nmp2 nextToken=CiAKGjBpNDd2Nmp2 token_type=bearer token_id=12 tokenizer=bpe
		iphone=15 hotel=ritz compass=north bypass=cdn design=flat shipping=fast spin=fast classid=4 inside=box name=shoes order_number=12
		X-Amz-Date=20260301T140000Z X-Amz-SignedHeaders=host Expires=1772373600 sv=2024-11-04 email_verified=true show_email=true mobile=1
		token= token redirect_to=home v=2 img=logo@2x.png pkg=react@18.2.0 at=@ann q=reset+my+password next=/b?page=2 q=100%25 q=%zz% sort=email fields=id,email
		idempotency_key=550e8400-e29b-41d4-a716-446655440000 cursor=eyJpZCI6MTIzNDU2Nzg5MH0 ts=1772373600000`) {
		if key := "/authors?" + parameter; shownAs(t, key) != key {
			t.Errorf("%s became %s", key, shownAs(t, key))
		}
	}
}

func TestOnlyAWholeWordMakesAPathOneForSigningIn(t *testing.T) {
	for key, want := range map[string]string{
		"/presets?key=vivid":        "/presets?key=vivid",
		"/espresso/list?key=mild":   "/espresso/list?key=mild",
		"/password-reset?key=vivid": "/password-reset?key=REDACTED",
		"/OAuth2/back?code=abc":     "/OAuth2/back?code=REDACTED",
	} {
		if got := shownAs(t, key); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestATokenIsHiddenInAQueryAndBehindAVendorsPrefix(t *testing.T) {
	const token = "Zk3vQ9xT1bLmN0pRs7uWy2aC5eGh8jKd"
	for _, before := range []string{"/a?next=/sessions/", "/a?s=sess:", "ratelimit:sk_live_", "access:"} {
		if got := shownAs(t, before+token); strings.Contains(got, token[tokenStartBytes:]) {
			t.Errorf("got %s", got)
		}
	}
}

func TestAHostsNameMayHoldItsAddress(t *testing.T) {
	if !HoldsAddress("ip-10-1-2-3.ec2.internal") || HoldsAddress("cart-7d9f-2026-05-04") {
		t.Error("only the first name holds an address")
	}
}

func TestAQueryIsMaskedThoughItIsPercentEncoded(t *testing.T) {
	for key, want := range map[string]string{
		"/login?next=%2Fa%3Ftoken%3Dhunter2":            "/login?next=REDACTED",
		"/login?next=%252Fa%253Ftoken%253Dhunter2":      "/login?next=REDACTED",
		"/login?%2Fa%3Ftoken%3Dhunter2":                 "/login?REDACTED",
		"/a?id=7&token%3Dhunter2":                       "/a?id=7&REDACTED",
		"/a%3Ftoken=hunter2":                            "/a%3Ftoken=REDACTED",
		"/a%3fid=7&token=hunter2&page=2":                "/a%3fid=7&token=REDACTED&page=2",
		"/a%3Fid%3D7%26token%3Dhunter2":                 "/a%3FREDACTED",
		"/a%253Ftoken%253Dhunter2":                      "/a%253FREDACTED",
		"/a%20b%3Fq%3Dann%40example.com?id=7":           "/a%20b%3FREDACTED?id=7",
		"https://ann:pw@x.example/a%3Fpin=12?pwd=hunt":  "https://REDACTED@x.example/a%3Fpin=REDACTED?pwd=REDACTED",
		"https://ann:p%3Fpin=12@x.example/a%3Fpin=1234": "https://REDACTED@x.example/a%3Fpin=REDACTED",
	} {
		if got := shownAs(t, key); got != want || !IsMasked(got) || shownAs(t, got) != got {
			t.Errorf("%s became %s, want %s", key, got, want)
		}
	}
	for _, key := range []string{"/wiki/Who%3F", "/a%3Fpage=2", "/a%3Fpage%3D2?id=7", "/100%25", "/a%3", "/a%", "/reset-token%3F/help"} {
		if got := shownAs(t, key); got != key || IsMasked(key) {
			t.Errorf("%s became %s", key, got)
		}
	}
}
