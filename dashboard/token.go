package dashboard

import (
	"crypto/hmac"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/sagagen/saga/internal/lists"
)

// WithUserToken admits those who have the token as the user, whose name is then in the history of what they do. The token is used
// like the one from WithToken. The option can be repeated, and a token that is given twice may do only what both allow.
//
// With it, every request needs some token. An empty token admits nobody.
func WithUserToken(token string, user User) Option {
	return option(func(a *access) { a.addToken(token, user) })
}

// userToken is a token with which a person can sign in, and whose it is.
type userToken struct {
	secret string
	user   User
}

func (a *access) addToken(secret string, user User) {
	if t := a.tokenOf(secret); t != nil {
		t.user.May = lists.Filter(t.user.May, func(action Action) bool { return slices.Contains(user.May, action) })
		return
	}
	a.tokens = append(a.tokens, &userToken{tidyToken(secret), User{user.Name, slices.Clone(user.May)}})
}

// settleTokens is called after the last option.
func (a *access) settleTokens() {
	if a.token != "" {
		a.addToken(a.token, User{May: Actions()})
	}
	a.needsToken = len(a.tokens)+len(a.grants) > 0
	// A token that is limited to queues anywhere is limited everywhere.
	a.tokens = lists.Filter(a.tokens, func(t *userToken) bool { return t.secret != "" && a.grantOf(t.secret) == nil })
}

// tokenOf returns nil unless the token is a user's. It compares digests, so that its time tells nothing, not even a token's length.
func (a *access) tokenOf(given string) *userToken {
	got := sha256.Sum256([]byte(tidyToken(given)))
	for _, t := range a.tokens {
		if want := sha256.Sum256([]byte(t.secret)); hmac.Equal(got[:], want[:]) {
			return t
		}
	}
	return nil
}

// tidyToken drops the spaces, visible or not, that come with a token which was pasted or read from a file.
func tidyToken(token string) string {
	return strings.TrimFunc(token, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// bearer returns the token in a request's header, or "".
func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return tidyToken(token)
	}
	return ""
}
