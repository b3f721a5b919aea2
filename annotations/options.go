package annotations

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// An option is one key that a directive accepts. set leaves its target alone when it fails.
type option struct {
	key    string
	sample string // a valid value, for messages
	set    func(value string) error
}

func newOption[T any](key, sample string, target *T, parse func(string) (T, error)) option {
	return option{key, sample, func(value string) error {
		v, err := parse(value)
		if err == nil {
			*target = v
		}
		return err
	}}
}

func nameOption(target *string) option {
	return newOption("name", "Name", target, func(s string) (string, error) { return s, checkDurableName(s) })
}

func aliasesOption(target *[]string) option {
	return newOption("aliases", "Old,Older", target, listOf(checkDurableName))
}

func prefixOption(target *string) option { return identifierOption("prefix", "Name", target) }

func identifierOption(key, sample string, target *string) option {
	return newOption(key, sample, target, func(s string) (string, error) {
		if !isName(s) {
			return "", errors.New("want a Go identifier")
		}
		return s, nil
	})
}

func checkTypeName(name string) error {
	if !isQualifiedName(name) {
		return fmt.Errorf("%q is not a type's name; want Type or pkg.Type", name)
	}
	return nil
}

func paramsOption(key string, target *[]string) option {
	return newOption(key, "account", target, listOf(func(name string) error {
		if !isName(name) {
			return fmt.Errorf("%q is not a parameter's name", name)
		}
		return nil
	}))
}

func timeoutOption(target *time.Duration) option {
	return newOption("timeout", "30s", target, parsePositiveDuration)
}

// switchOption chooses between two words, of which off is the default.
func switchOption(key, off, on string, target *bool) option {
	return newOption(key, on, target, func(s string) (bool, error) { return s == on, checkChoice(s, off, on) })
}

func policyOptions(p *Policy) []option {
	return []option{
		newOption("retries", "3", &p.Retries, parseRetries),
		newOption("delay", "1s", &p.Delay, parseDuration),
		newOption("backoff", "linear", &p.Backoff, func(s string) (Backoff, error) {
			return Backoff(s), checkChoice(s, string(Constant), string(Linear), string(Exponential))
		}),
		newOption("max-delay", "1h", &p.MaxDelay, parsePositiveDuration),
		newOption("jitter", "0.1", &p.Jitter, parseJitter),
		timeoutOption(&p.Timeout),
		newOption("heartbeat", "30s", &p.Heartbeat, parsePositiveDuration),
		newOption("deadline", "1h", &p.Deadline, parsePositiveDuration),
	}
}

func checkChoice(s string, choices ...string) error {
	if slices.Contains(choices, s) {
		return nil
	}
	return errors.New(hint(s, choices))
}

func parseReuse(s string) (Reuse, error) {
	return Reuse(s), checkChoice(s, string(ReuseEnded), string(ReuseFailed))
}

// parseQueue accepts only names that the runtime does. Like a durable name, a queue's is stored, so it has no quotes either.
func parseQueue(s string) (string, error) {
	if strings.Contains(s, ",") {
		return "", errors.New("a type has one queue; a call can choose another with runtime.OnQueue")
	}
	return s, checkDurableName(s)
}

func parseRetries(s string) (int, error) {
	if s == "unlimited" {
		return Unlimited, nil
	}
	// 31 bits, so that the generated constant compiles on every platform.
	n, err := strconv.ParseUint(s, 10, 31)
	if errors.Is(err, strconv.ErrRange) {
		return 0, errors.New("too many; write unlimited")
	}
	if err != nil {
		return 0, errors.New("want a whole number from 0, or unlimited")
	}
	return int(n), nil
}

func parseJitter(s string) (float64, error) {
	f, err := strconv.ParseFloat(s, 64)
	if err == nil && f >= 0 && f <= 1 {
		return f, nil
	}
	return 0, errors.New("want a fraction from 0 to 1, such as 0.25")
}

// listOf returns a parser of items that have commas between them.
func listOf(check func(string) error) func(string) ([]string, error) {
	return func(s string) ([]string, error) {
		items := strings.Split(s, ",")
		for i, item := range items {
			if item == "" {
				return nil, errors.New("the list has an empty item; remove the extra comma")
			}
			if err := check(item); err != nil {
				return nil, err
			}
			if slices.Contains(items[:i], item) {
				return nil, fmt.Errorf("%s is listed twice", item)
			}
		}
		return items, nil
	}
}

// checkDurableName keeps out what would be stored for good though it was meant as punctuation.
func checkDurableName(s string) error {
	if len(s) > MaxNameLength {
		return fmt.Errorf("a name may have at most %d bytes", MaxNameLength)
	}
	for _, r := range s {
		if r == utf8.RuneError || !unicode.IsPrint(r) || strings.ContainsRune(",=`\"'“”‘’", r) {
			return fmt.Errorf("a name may not contain %q; write it bare, without quotes", r)
		}
	}
	return nil
}

// printable quotes s if it could not be read in a message as it is.
func printable(s string) string {
	if strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}
