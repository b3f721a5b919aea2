package call

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

const (
	// Redacted is what stands in the place of a secret.
	Redacted = "[secret]"
	// SettingAdvice is for one whose data has been masked because a secret is an ordinary word.
	SettingAdvice = "if that is only a setting, give --setting NAME, or in Go WithSettings"
	// minDerived is the length below which a part of a secret, or a value made from one, is too common to redact.
	minDerived = 6
)

// vault holds the secrets of one attempt, and keeps them out of what the attempt returns.
type vault struct {
	settings []string // the names of those that it does not hide
	values   map[string]any
	hidden   []string
	replacer *strings.Replacer // of all that is hidden, once prepare has returned
}

// open reads all the secrets of the definition, since one function may return what another was given.
func (v *vault) open(ctx context.Context, names []string, lookup func(context.Context, string) (string, error)) error {
	v.values = map[string]any{}
	for _, name := range names {
		value, err := lookup(ctx, name)
		if err != nil {
			return fmt.Errorf("the secret %s cannot be read: %w", name, err)
		}
		if v.values[name] = value; slices.Contains(v.settings, name) {
			continue
		}
		v.hide(value)
		for line := range strings.Lines(value) { // what a script prints is logged line by line
			v.hideDerived(strings.TrimSpace(line))
		}
	}
	return nil
}

// hide adds a text, in the forms in which a service may send it back.
func (v *vault) hide(text string) {
	if text == "" || slices.Contains(v.hidden, text) {
		return
	}
	quoted := jq.Text([]any{text})
	v.hidden = append(v.hidden, text, url.QueryEscape(text), url.PathEscape(text), quoted[2:len(quoted)-2],
		base64.StdEncoding.EncodeToString([]byte(text)))
}

func (v *vault) hideDerived(text string) {
	if len(text) >= minDerived {
		v.hide(text)
	}
}

// eval evaluates a template that may read secrets. A string that comes out differently with other secrets was made
// from them, and is hidden too.
func (v *vault) eval(t *model.Template, input any, vars jq.Variables) (any, error) {
	vars.Secrets = v.values
	result, err := t.Eval(input, vars)
	if err != nil || !t.Secret() {
		return result, err
	}
	decoys, public := map[string]any{}, map[string]bool{}
	for name, value := range v.values {
		if decoys[name] = Redacted; slices.Contains(v.settings, name) {
			decoys[name] = value
		}
	}
	vars.Secrets = decoys
	other, _ := t.Eval(input, vars) // if it fails, only what the input has is public
	mapStrings([]any{input, other}, func(s string) string {
		public[s] = true
		return s
	}, false)
	mapStrings(result, func(s string) string {
		if !public[s] {
			v.hideDerived(s)
		}
		return s
	}, false)
	return result, nil
}

func (v *vault) prepare(job *Job, data any) (r *Request, err error) {
	r = &Request{Job: job}
	if r.Data, err = v.eval(job.Deferred, data, job.Variables); err != nil {
		return nil, err
	}
	if r.DocumentAuth, err = v.authorization(job.Function.DocumentAuth, data, job.Variables); err != nil {
		return nil, err
	}
	if r.CallAuth, err = v.authorization(job.Function.CallAuth, data, job.Variables); err != nil {
		return nil, err
	}
	if r.DocumentOAuth2, err = v.oauth2(job.Function.DocumentAuth, data, job.Variables); err != nil {
		return nil, err
	}
	if r.CallOAuth2, err = v.oauth2(job.Function.CallAuth, data, job.Variables); err != nil {
		return nil, err
	}
	v.buildReplacer()
	r.Redact = func(text string) string { return v.replacer.Replace(text) }
	r.Hide = func(text string) {
		v.hideDerived(text)
		v.buildReplacer()
	}
	return r, nil
}

func (v *vault) buildReplacer() {
	slices.SortFunc(v.hidden, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // one may begin with another
	v.replacer = strings.NewReplacer(lists.FlatMap(v.hidden, func(text string) []string { return []string{text, Redacted} })...)
}

func (v *vault) authorization(a *model.Auth, data any, vars jq.Variables) (string, error) {
	if a == nil || a.OAuth2 {
		return "", nil
	}
	value, err := v.eval(a.Properties, data, vars)
	if err != nil {
		return "", err
	}
	if text, ok := value.(string); ok { // one secret has all the properties
		if value, err = jq.Decode([]byte(text)); err != nil {
			value = map[string]any{"token": text}
		}
	}
	properties, _ := value.(map[string]any)
	token, user, password := properties["token"], properties["username"], properties["password"]
	switch {
	case a.Bearer && token != nil:
		v.hideDerived(jq.Text(token))
		return "Bearer " + jq.Text(token), nil
	case !a.Bearer && user != nil && password != nil:
		pair := jq.Text(user) + ":" + jq.Text(password)
		v.hide(pair)
		v.hideDerived(jq.Text(password))
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)), nil
	}
	return "", errors.New("the properties of its auth need a token for bearer, or a username and a password for basic")
}

func (v *vault) redactValue(value any) any {
	if len(v.hidden) == 0 {
		return value
	}
	return mapStrings(value, v.replacer.Replace, true)
}

// redactFailure drops the cause if there is a secret anywhere in what would be stored of it.
func (v *vault) redactFailure(f *model.Failure) *model.Failure {
	if len(v.hidden) == 0 {
		return f
	}
	clean := &model.Failure{Code: v.replacer.Replace(f.Code), Message: v.replacer.Replace(f.Message)}
	encoded, _ := json.Marshal(history.Capture(f.Cause)) // a captured error always encodes
	if cause, err := jq.Decode(encoded); err == nil && jq.Text(cause) == jq.Text(v.redactValue(cause)) {
		clean.Cause = f.Cause
	}
	return clean
}

// HasMask reports whether any string in a JSON value has what stands in the place of a secret.
func HasMask(value any) bool {
	switch value := value.(type) {
	case string:
		return strings.Contains(value, Redacted)
	case []any:
		return slices.ContainsFunc(value, HasMask)
	case map[string]any:
		for _, field := range value {
			if HasMask(field) {
				return true
			}
		}
	}
	return false
}

// mapStrings returns a JSON value with f applied to its strings, and with all also to its keys and whole numbers.
func mapStrings(value any, f func(string) string, all bool) any {
	switch value := value.(type) {
	case string:
		return f(value)
	case json.Number:
		if all && f(value.String()) == Redacted {
			return Redacted
		}
	case []any:
		return lists.Map(value, func(item any) any { return mapStrings(item, f, all) })
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			if all {
				key = f(key)
			}
			fields[key] = mapStrings(field, f, all)
		}
		return fields
	}
	return value
}
