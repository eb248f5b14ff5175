package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/praxa/memory"
	"writ.example/writ/internal/x/rawjson"
)

const (
	missionSteps = 128
	memories     = 100_000
	dimensions   = 384
	vocabulary   = 50_000
)

func missionCases(s *site) []benchCase {
	fill := sync.OnceValue(s.fillMemory)
	recall := func(query func(*rand.Rand) string) func() (func() error, func(), error) {
		return func() (func() error, func(), error) {
			var asked atomic.Uint64
			return func() error {
				body := `{"compartment":"bench","purpose":"bench","classes":["semantic"],` + query(rand.New(rand.NewPCG(2, asked.Add(1)))) + "}"
				_, err := post(s.url+"/v8/memory/query", s.agentKey, []byte(body), `"entryId"`)
				return err
			}, func() {}, fill()
		}
	}
	return []benchCase{
		{"Mission of 128 writes, one after another", 1, simply(func() error { return s.runMission(true) })},
		{"Mission of 128 writes, 64 at a time", 1, simply(func() error { return s.runMission(false) })},
		{"Memory query, 100,000 entries, 6 words", 1, recall(func(r *rand.Rand) string { return `"queryText":"` + sentence(r, 6) + `"` })},
		{"Memory query, 100,000 entries, only the 3 commonest words", 1, recall(func(*rand.Rand) string { return `"queryText":"w0 w1 w2"` })},
		{"Memory query, 100,000 entries, embedding of 384", 1, recall(func(r *rand.Rand) string {
			return `"queryText":"x","queryEmbedding":` + strings.ReplaceAll(fmt.Sprint(embedding(r)), " ", ",")
		})},
	}
}

// runMission returns at the end of the mission's stream.
func (s *site) runMission(chained bool) error {
	steps := make([]string, missionSteps)
	for n := range steps {
		needs, previous := "", "0"
		if chained && n > 0 {
			needs, previous = fmt.Sprintf(`"s%d"`, n-1), fmt.Sprintf(`"${steps.s%d.result.id}"`, n-1)
		}
		steps[n] = fmt.Sprintf(`{"id":"s%d","needs":[%s],"action":{"effectType":"connector.http.call","destination":"api://orders","tool":"create",`+
			`"args":{"customer":"acme","amount":5,"previous":%s}}}`, n, needs, previous)
	}
	body := `{"goalSpec":{"steps":[` + strings.Join(steps, ",") + `]},` +
		`"resourceBudget":{"maximumSteps":128,"maximumToolCalls":128,"maximumElapsedMs":600000,"maximumParallelism":64}}`
	created, err := post(s.url+"/v8/missions", s.agentKey, []byte(body), `"status":"running"`, "Idempotency-Key", fmt.Sprintf("mission-%016d", s.proposed.Add(missionSteps)))
	if err != nil {
		return err
	}
	projection, _ := rawjson.ParseObject(created) // without a runId, the next request fails
	request, err := http.NewRequest(http.MethodGet, s.url+"/v8/missions/"+projection.Text("runId")+"/events", nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-API-Key", s.agentKey)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	events, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return expect(events, "event: mission.completed")
}

// sentence draws words as often as a language has them (Zipf's law), so most queries hold one that is in most entries.
func sentence(r *rand.Rand, length int) string {
	zipf := rand.NewZipf(r, 1.05, 1, vocabulary-1)
	words := make([]string, length)
	for n := range words {
		words[n] = fmt.Sprint("w", zipf.Uint64())
	}
	return strings.Join(words, " ")
}

func embedding(r *rand.Rand) []float64 {
	numbers := make([]float64, dimensions)
	for n := range numbers {
		numbers[n] = float64(r.IntN(199) - 99)
	}
	return numbers
}

// fillMemory puts all the entries in one compartment and class, which is the most work for a query.
func (s *site) fillMemory() error {
	r := rand.New(rand.NewPCG(1, 1))
	var file bytes.Buffer
	for range memories {
		if err := json.MarshalWrite(&file, memory.Entry{Content: sentence(r, 30), Embedding: embedding(r)}); err != nil {
			return err
		}
		file.WriteByte('\n')
	}
	cmd := s.command("writ", "memory", "import", "-", "--compartment", "bench")
	cmd.Stdin = &file
	out, _ := cmd.CombinedOutput() // a failure shows in the output
	return expect(out, fmt.Sprint(memories, " added"))
}
