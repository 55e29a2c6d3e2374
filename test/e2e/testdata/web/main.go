// The web command is the task of the Nomad job under test. Its version is the name of its folder, and one
// that ends in -empty answers every request but a health check with no body.
package main

import (
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"canarysync/internal/testkit/app"
)

func main() {
	version := filepath.Base(filepath.Dir(os.Args[0]))
	web := app.New("web", version)
	if strings.HasSuffix(version, "-empty") {
		web.SetBehavior(app.Empty)
	}
	log.Fatal(http.ListenAndServe(os.Args[1], web))
}
