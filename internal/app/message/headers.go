package message

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// maxHeaderBytes is what common proxies accept in a request's headers.
const maxHeaderBytes = 8 << 10

// reservedHeaders sign or frame a request, so only the sender sets them.
var reservedHeaders = []string{
	"Webhook-Id", "Webhook-Timestamp", "Webhook-Signature", "User-Agent", "Host",
	"Content-Type", "Content-Length", "Content-Encoding", "Transfer-Encoding", "Connection", "Upgrade", "Trailer", "Expect",
}

// ParseHeaders reads the value of a headers_secret. Its errors quote nothing of the text but the name
// of a reserved header, since a token may have been written anywhere in it.
func ParseHeaders(secret string) (http.Header, error) {
	if len(secret) > maxHeaderBytes {
		return nil, fmt.Errorf("it is over %d KiB; store fewer or shorter headers", maxHeaderBytes>>10)
	}
	var given map[string]json.RawMessage
	if json.Unmarshal([]byte(strings.TrimPrefix(secret, "\uFEFF")), &given) != nil || len(given) == 0 {
		return nil, errors.New(`it is not a JSON object of headers; store one such as {"Authorization": "Bearer TOKEN"}`)
	}
	header := http.Header{}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		name := http.CanonicalHeaderKey(strings.TrimSpace(key))
		value, isText := headerValue(given[key])
		switch {
		case name == "" || strings.ContainsFunc(name, outsideHeaderNames):
			return nil, errors.New("one of its keys is not a header's name; use letters, digits and -, with no colon or space")
		case slices.Contains(reservedHeaders, name):
			return nil, fmt.Errorf("it gives %s, which canarysync controls; remove that header", name)
		case header[name] != nil:
			return nil, errors.New("two of its keys name the same header; keep one")
		case !isText:
			return nil, errors.New("one of its values is not text; give each header one string")
		case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }):
			return nil, errors.New("one of its values holds a line break or another character that is not printable ASCII; remove it")
		}
		header.Set(name, value)
	}
	return header, nil
}

// headerValue takes a number or a boolean as it is written, as a tenant's ID often is.
func headerValue(raw json.RawMessage) (value string, isText bool) {
	switch raw[0] {
	case '{', '[', 'n':
		return "", false
	case '"':
		err := json.Unmarshal(raw, &value)
		return strings.TrimSpace(value), err == nil
	}
	return string(raw), true
}

func outsideHeaderNames(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}
