// Command dbos makes each posted write a keyed DBOS workflow of one step: dbos ADDRESS SERVICE_URL DATABASE.
// It has Writ's durability and garbage collector's pace, and does none of its policy, log or signing.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"strings"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"modernc.org/sqlite"

	"writ.example/writ/internal/x/heap"
)

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

func createOrder(ctx dbos.Context, args string) (string, error) {
	return dbos.RunAsStep(ctx, func(context.Context) (string, error) {
		response, err := client.Post(os.Args[2]+"/customers/acme/orders", "application/json", strings.NewReader(args))
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		result, err := io.ReadAll(response.Body)
		return string(result), err
	})
}

func configure(database string) (dbos.Config, error) {
	config := dbos.Config{AppName: "bench", Logger: slog.New(slog.DiscardHandler)}
	if strings.HasPrefix(database, "postgres:") {
		config.DatabaseURL = database + "&pool_max_conns=32"
		return config, nil
	}
	// Its default, synchronous=NORMAL, can lose commits. One connection spares its writers from waiting on each other's locks.
	_, _ = sqlite.Fdatasync(true)
	db, err := sql.Open("sqlite", "file:"+database+"?_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=cache_size(-32768)&_pragma=wal_autocheckpoint(4096)")
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	config.SQLiteSystemDB = db
	return config, err
}

func main() {
	heap.Tune()
	config, err := configure(os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	engine, err := dbos.NewContext(context.Background(), config)
	if err != nil {
		log.Fatal(err)
	}
	dbos.RegisterWorkflow(engine, createOrder)
	if err := dbos.Launch(engine); err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result, err := write(engine, r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		fmt.Fprintf(w, `{"state":"SUCCEEDED","result":%s}`, result)
	})))
}

func write(engine dbos.Context, body io.Reader) (string, error) {
	var envelope struct {
		Key  string         `json:"idempotencyKey"`
		Args jsontext.Value `json:"args"`
	}
	if err := json.UnmarshalRead(body, &envelope); err != nil {
		return "", err
	}
	handle, err := dbos.RunWorkflow(engine, createOrder, string(envelope.Args), dbos.WithWorkflowID(envelope.Key))
	if err != nil {
		return "", err
	}
	return handle.GetResult()
}
