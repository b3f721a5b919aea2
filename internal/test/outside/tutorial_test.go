//go:build unix

package outside

import (
	"bufio"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sagagen/saga/internal/test/testdb"
)

// What the tutorial's reader replaces, or may find in use.
const (
	tutorialCheckout = "/path/to/saga"
	tutorialDSN      = "user:password@tcp(127.0.0.1:3306)/tickets"
	tutorialAddress  = "127.0.0.1:7242"
)

var (
	// A block is matched together with the block of output that follows it, if one does.
	tutorialBlock = regexp.MustCompile("(?s)```(go|sh)\n([^`]*)```(?:[^`]*```text\n([^`]*)```)?")
	servedURL     = regexp.MustCompile(`http://127\.0\.0\.1:\d+/`)
)

// The test does what the page says, in order: it saves each Go block, and runs each shell block.
func TestTutorialWorksAsWritten(t *testing.T) {
	dsn, root := testdb.MySQLDSN(t), checkout(t)
	page := string(read(t, root.dir, "docs", "tutorial.md"))
	fillIn := strings.NewReplacer(tutorialCheckout, root.dir, tutorialDSN, dsn, tutorialAddress, "127.0.0.1:0")
	app := shell{dir: t.TempDir()}.with(
		"GOPROXY="+lockModuleCache(t).proxy()+","+root.run(t, "go", "env", "GOPROXY"), "GOSUMDB=off",
		// By default go test would vet every dependency.
		"GOFLAGS="+root.run(t, "go", "env", "GOFLAGS")+" -vet=off",
	)

	fences := 0
	for _, block := range tutorialBlock.FindAllStringSubmatch(page, -1) {
		fences += strings.Count(block[0], "```")
		language, text, output := block[1], fillIn.Replace(block[2]), trimmedLines(block[3])
		switch {
		case language == "go":
			first, _, _ := strings.Cut(text, "\n")
			write(t, filepath.Join(app.dir, strings.TrimPrefix(first, "// ")), []byte(text))
		case servedURL.MatchString(block[3]):
			visitDashboard(t, app, text, output)
		default:
			runScript(t, app, text, output)
		}
	}
	if want := strings.Count(page, "```"); fences != want || fences == 0 {
		t.Errorf("%d of the page's %d blocks were followed", fences/2, want/2)
	}
}

func trimmedLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// runScript checks that a script prints lines which end as the wanted ones do, and that it fails only if one of those says so.
func runScript(t *testing.T, app shell, script string, want []string) {
	t.Helper()
	out, err := app.command(t, "sh", "-ec", script).CombinedOutput()
	if failed := err != nil; failed != slices.Contains(want, "FAIL") {
		t.Fatalf("%sended with the error %v, and printed:\n%s", script, err, out)
	}
	got := trimmedLines(string(out))
	for _, line := range want {
		if !slices.ContainsFunc(got, func(printed string) bool { return strings.HasSuffix(printed, line) }) {
			t.Fatalf("%sdid not print %q:\n%s", script, line, out)
		}
	}
}

// visitDashboard runs a script that prints exactly the wanted lines, the last of them with the dashboard's address. It looks
// at Bob's booking there, and then stops the script as Ctrl-C would.
func visitDashboard(t *testing.T, app shell, script string, want []string) {
	t.Helper()
	cmd := app.command(t, "sh", "-ec", script)
	cmd.Stderr, cmd.SysProcAttr = t.Output(), &syscall.SysProcAttr{Setpgid: true}
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	defer func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) // the script may have failed, and be gone
		_, _ = io.Copy(t.Output(), stdout)                 // the pipe closes when the program has ended
		_ = cmd.Wait()                                     // the shell reports the interrupt as an error
	}()

	var got []string
	url := ""
	for lines := bufio.NewScanner(stdout); url == "" && lines.Scan(); {
		url = servedURL.FindString(lines.Text())
		got = append(got, servedURL.ReplaceAllString(lines.Text(), "http://"+tutorialAddress+"/"))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%sprinted:\n%s\nwant:\n%s", script, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	wantPage(t, url+"instances", "ann", "bob")
	wantPage(t, url+"instance?id=bob", "Office.Charge", "Office.Refund", "the seat is taken")
}

func wantPage(t *testing.T, url string, texts ...string) {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	defer func() { must(t, response.Body.Close()) }()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	for _, text := range texts {
		if response.StatusCode != http.StatusOK || !strings.Contains(string(body), text) {
			t.Fatalf("%s answered %s, and should show %q:\n%s", url, response.Status, text, body)
		}
	}
}
