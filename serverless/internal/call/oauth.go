package call

import (
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// oauth2 returns the properties of an auth with that scheme, and nil for any other. Whoever asks for the token checks them.
func (v *vault) oauth2(a *model.Auth, data any, vars jq.Variables) (map[string]any, error) {
	if a == nil || !a.OAuth2 {
		return nil, nil
	}
	value, err := v.eval(a.Properties, data, vars)
	if err != nil {
		return nil, err
	}
	if text, ok := value.(string); ok { // one secret has all the properties
		value, _ = jq.Decode([]byte(text))
	}
	if properties, ok := value.(map[string]any); ok {
		return properties, nil
	}
	return map[string]any{}, nil
}
