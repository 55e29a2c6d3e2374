package store_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"

	"canarysync/internal/app/record"
	"canarysync/internal/provider/aws/store"
)

func TestADenialLeadsWithItsCause(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"__type": "com.amazon.coral.service#AccessDeniedException", "Message": "User: reader is not authorized"}`)
	}))
	defer server.Close()
	table := store.NewDynamo(aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}, "routes")

	_, err := table.Get(t.Context(), record.Key{Partition: "route", Name: "web"})
	assert.EqualError(t, err, "reading table routes: access denied (User: reader is not authorized); a CLI user needs the policy in the stack's OperatorPolicyArn output")
}
