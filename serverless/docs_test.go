package serverless_test

import (
	"maps"
	"regexp"
	"slices"
	"testing"
)

// backedElsewhere has the rows that need more than a scenario.
var backedElsewhere = map[string]func(*testing.T){
	"JSON and YAML":                   TestEveryWayOfSavingAFileGivesTheSameResult,
	"`id`, `key`, `specVersion`":      TestVersions,
	"Included files":                  TestIncludes,
	"`workflow-uri-definitions`":      TestAnAliasStandsForItsDocument,
	"`classpath:`":                    TestFilesAreFoundOnTheClasspath,
	"Subflows in subfolders":          TestAFileBringsTheSubflowsBelowIt,
	"`$ref` in a schema":              TestASchemaBringsTheFilesThatItRefersTo,
	"Durations":                       TestABadDurationIsAlwaysRefused,
	"`rest` functions":                TestRestFunctions,
	"`auth` with `basic` or `bearer`": TestAuthIsSentAndNoSecretIsKept,
	"`auth` with `oauth2`":            TestOAuth2InADefinition,
	"Security schemes":                TestSecuritySchemes,
}

var featureRow = regexp.MustCompile(`(?m)^\| (.+?) \| (as specified|as in SonataFlow|differs|not supported) \|`)

func TestEveryRowOfTheFeatureTableIsTested(t *testing.T) {
	runs, tested := map[string]bool{}, slices.Collect(maps.Keys(backedElsewhere))
	for _, s := range scenarios(t) {
		tested, runs[s.Feature] = append(tested, s.Feature), runs[s.Feature] || s.Refused == ""
	}
	var rows []string
	for _, row := range featureRow.FindAllStringSubmatch(read(t, "../docs/serverless-features.md"), -1) {
		feature, supported := row[1], row[2] != "not supported"
		if rows = append(rows, feature); !slices.Contains(tested, feature) {
			t.Errorf("no test backs %s", feature)
		} else if backedElsewhere[feature] == nil && runs[feature] != supported {
			t.Errorf("%s is marked %q, and its scenarios say otherwise", feature, row[2])
		}
	}
	for _, feature := range tested {
		if !slices.Contains(rows, feature) {
			t.Errorf("the table lacks %s", feature)
		}
	}
}
