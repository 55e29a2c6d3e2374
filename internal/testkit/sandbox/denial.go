package sandbox

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"

	"github.com/aws/smithy-go/encoding/cbor"
)

// protocol is how a service's requests and errors are written.
type protocol int

const (
	queryProtocol protocol = iota
	jsonProtocol
	restJSONProtocol
	cborProtocol
)

type errorXML struct {
	Type    string `xml:",omitempty"`
	Code    string
	Message string
}

// deny answers as the service does when IAM refuses a call. Services differ in the code and the
// status, and callers branch on those.
func deny(w http.ResponseWriter, r request, principal string, need Need) {
	text := fmt.Sprintf("User: %s is not authorized to perform: %s on resource: %s", principal, need.Action, need.Resource)
	if need.Action != "sts:AssumeRole" {
		text += fmt.Sprintf(" because no identity-based policy allows the %s action", need.Action)
	}
	status, header := http.StatusForbidden, w.Header()
	// SQS and CloudWatch keep the code that they had under the Query protocol in a header.
	if r.protocol != queryProtocol && (r.service == "sqs" || r.service == "cloudwatch") {
		header.Set("X-Amzn-Query-Error", "AccessDenied;Sender")
	} else if r.protocol == jsonProtocol {
		status = http.StatusBadRequest
	}
	const exception = "com.amazon.coral.service#AccessDeniedException"
	var body []byte
	switch r.protocol {
	case queryProtocol:
		header.Set("Content-Type", "text/xml")
		body = queryDenial(r.service, text)
	case cborProtocol:
		header.Set("Content-Type", "application/cbor")
		header.Set("Smithy-Protocol", "rpc-v2-cbor")
		body = cbor.Encode(cbor.Map{"__type": cbor.String(exception), "message": cbor.String(text)})
	case jsonProtocol, restJSONProtocol:
		header.Set("Content-Type", "application/json")
		header.Set("X-Amzn-Errortype", "AccessDeniedException")
		body, _ = json.Marshal(map[string]string{"__type": exception, "Message": text}) // strings always encode
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // the caller has hung up
}

func queryDenial(service, text string) []byte {
	if service == "ec2" {
		body, _ := xml.Marshal(struct { // strings always encode
			XMLName xml.Name `xml:"Response"`
			Error   errorXML `xml:"Errors>Error"`
		}{Error: errorXML{Code: "UnauthorizedOperation", Message: "You are not authorized to perform this operation. " + text}})
		return body
	}
	code := "AccessDenied"
	if service == "sns" {
		code = "AuthorizationError"
	}
	body, _ := xml.Marshal(struct {
		XMLName xml.Name `xml:"ErrorResponse"`
		Error   errorXML
	}{Error: errorXML{Type: "Sender", Code: code, Message: text}})
	return body
}
