package credential

import (
	"net/url"
	"testing"
)

func parse(t *testing.T, address string) *url.URL {
	t.Helper()
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestServersThatLookAlikeHaveDifferentSecrets(t *testing.T) {
	for address, want := range map[string]string{
		"https://pay.eu.test":          "pay_eu_test_443_api_key",
		"https://PAY.eu.test:443/":     "pay_eu_test_443_api_key",
		"https://pay-eu.test":          "pay__eu_test_443_api_key",
		"https://pay_eu.test":          "pay___eu_test_443_api_key",
		"https://pay.eu/test":          "pay_eu_443_test_api_key",
		"http://pay.eu.test":           "pay_eu_test_80_api_key",
		"https://me:pw@pay.eu.test/v2": "pay_eu_test_443_v2_api_key",
		"https://bücher.test":          "xn____bcher__kva_test_443_api_key",
		"http://[::1]:8080":            "__1_8080_api_key",
	} {
		if got := secretName(parse(t, address), "api-key"); got != want {
			t.Errorf("%s has the secret %s, want %s", address, got, want)
		}
	}
}

func TestCredentialsGoOnlyToTheSameServer(t *testing.T) {
	for _, c := range []struct {
		from, to string
		want     bool
	}{
		{"https://bank.test/v1", "https://BANK.test:443/other", true},
		{"http://bank.test", "https://bank.test", true},
		{"https://bank.test", "http://bank.test", false},
		{"https://bank.test", "http://bank.test:443", false},
		{"https://bank.test", "https://bank.test:8443", false},
		{"https://bank.test", "https://files.bank.test", false},
	} {
		if got := sameServer(parse(t, c.from), parse(t, c.to)); got != c.want {
			t.Errorf("from %s to %s: got %t", c.from, c.to, got)
		}
	}
}
