package instance

import (
	"regexp"
	"strings"

	"github.com/sagagen/saga/internal/history"
)

// particulars matches words with a digit in them, such as request ids, ports and amounts.
var particulars = regexp.MustCompile(`[\w-]*\d[\w-]*`)

// gistLength is how much of a message counts for its cause. Notes cut messages short, and numbers of different lengths would
// otherwise have them end at different words.
const gistLength = 160

// Gist returns what the messages of one cause have in common. It keeps a number from 400 to 599, which is likely to be an
// HTTP status.
func Gist(message string) string {
	gist := particulars.ReplaceAllStringFunc(strings.TrimSpace(message), func(word string) string {
		if len(word) == 3 && word >= "400" && word < "600" {
			return word
		}
		return "0"
	})
	return gist[:min(len(gist), gistLength)]
}

// ErrorSearch picks instances by the errors in their notes.
type ErrorSearch struct {
	// Text is part of a message, and Gist is that of a whole one. Each may be empty.
	Text, Gist string
	Codecs     []history.Codec
}

// IsEmpty reports whether the search lets every instance through.
func (s *ErrorSearch) IsEmpty() bool { return s.Text == "" && s.Gist == "" }

// Finds reports whether either error in a note matches.
func (s *ErrorSearch) Finds(note string) bool {
	if s.IsEmpty() {
		return true
	}
	err, stepErr := ReadNote(note, s.Codecs)
	return s.matches(err) || s.matches(stepErr)
}

func (s *ErrorSearch) matches(err *history.Error) bool {
	return err != nil && strings.Contains(err.Message, s.Text) && (s.Gist == "" || s.Gist == Gist(err.Message))
}
