package elbsim

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Response headers that say where a request was sent, on a 502 or 503 too. AWS has no such headers.
const (
	GroupHeader  = "X-Elbsim-Group"
	TargetHeader = "X-Elbsim-Target"
)

// StickyCookie pins a client to a group. Each answer renews it.
const StickyCookie = "AWSALBTG"

// Handler returns an ALB listener's data plane. It answers 503 for a group with no target past its
// first check, 502 when the chosen target cannot be reached or hangs up, and 504 when it stays silent; it
// never tries another. It panics for any other ARN.
func (s *Sim) Handler(listenerARN string) http.Handler {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := must(s.listener(listenerARN))
	if l.balancer.Type != ALB {
		check(invalid("Listener '%s' does not speak HTTP; use ServeTCP or PickFlow", listenerARN))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if target, to, ok := s.route(l, w, r); ok {
			s.forward(l, target, to, w, r)
		}
	})
}

// route runs the first matching rule. It answers the request itself unless it reports a target.
func (s *Sim) route(l *listener, w http.ResponseWriter, r *http.Request) (Pick, endpoint, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock.Now()
	rules := l.rulesAt(now.Add(-s.opts.Delay))
	matched := rules[slices.IndexFunc(rules, func(rule *Rule) bool { return rule.matches(r) })]
	for _, a := range matched.Actions {
		if a.answer(l, w, r) {
			return Pick{}, endpoint{}, false
		}
	}
	forward := matched.Forward()
	pick := Pick{Group: pinnedGroup(r, now)}
	if !forward.Sticky || !forward.names(pick.Group) {
		pick.Group = s.rules.byARN[matched.ARN].wheel.next(forward.Groups)
	}
	if forward.Sticky {
		pin(w, pick.Group, now, forward.StickySeconds)
	}
	w.Header().Set(GroupHeader, pick.Group)
	if pick.Target = s.nextTarget(s.groups.byARN[pick.Group], now); pick.Target == "" {
		http.Error(w, "503 Service Temporarily Unavailable", http.StatusServiceUnavailable)
		return Pick{}, endpoint{}, false
	}
	w.Header().Set(TargetHeader, pick.Target)
	return pick, s.endpoint(pick.Target, now), true
}

// answer reports whether the action ended the request.
func (a Action) answer(l *listener, w http.ResponseWriter, r *http.Request) bool {
	switch a.Type {
	case "authenticate-oidc":
		return a.OIDC.challenge(w, r, a.OIDC.AuthorizationEndpoint)
	case "authenticate-cognito":
		return a.Cognito.challenge(w, r, "https://"+a.Cognito.UserPoolDomain+".auth.invalid/oauth2/authorize")
	case "jwt-validation":
		if strings.HasPrefix(r.Header.Get("Authorization"), "Bearer ") {
			return false
		}
		w.WriteHeader(http.StatusUnauthorized)
	case "fixed-response":
		status, _ := strconv.Atoi(a.Fixed.StatusCode)
		w.Header().Set("Content-Type", cmp.Or(a.Fixed.ContentType, "text/plain"))
		w.WriteHeader(status)
		fmt.Fprint(w, a.Fixed.MessageBody)
	case "redirect":
		status, _ := strconv.Atoi(strings.TrimPrefix(a.Redirect.StatusCode, "HTTP_"))
		w.Header().Set("Location", a.Redirect.location(l, r))
		w.WriteHeader(status)
	default:
		return false
	}
	return true
}

func (s Session) challenge(w http.ResponseWriter, r *http.Request, login string) bool {
	name := cmp.Or(s.SessionCookieName, SessionCookie)
	signedIn := len(r.CookiesNamed(name))+len(r.CookiesNamed(name+"-0")) > 0
	switch {
	case signedIn || s.OnUnauthenticatedRequest == "allow":
		return false
	case s.OnUnauthenticatedRequest == "deny":
		w.WriteHeader(http.StatusUnauthorized)
	default:
		http.Redirect(w, r, login, http.StatusFound)
	}
	return true
}

func (c *RedirectConfig) location(l *listener, r *http.Request) string {
	template := strings.ToLower(cmp.Or(c.Protocol, "#{protocol}")) + "://" + cmp.Or(c.Host, "#{host}") + ":" +
		cmp.Or(c.Port, "#{port}") + cmp.Or(c.Path, "/#{path}") + "?" + cmp.Or(c.Query, "#{query}")
	return strings.TrimSuffix(strings.NewReplacer(
		"#{protocol}", strings.ToLower(l.Protocol), "#{host}", hostOf(r.Host), "#{port}", strconv.Itoa(l.Port),
		"#{path}", strings.TrimPrefix(r.URL.Path, "/"), "#{query}", r.URL.RawQuery,
	).Replace(template), "?")
}

// pin puts the expiry inside the cookie, because a client's jar does not run on the test's clock.
func pin(w http.ResponseWriter, groupARN string, now time.Time, seconds int) {
	value := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %s", now.Unix()+int64(seconds), groupARN))
	for _, name := range []string{StickyCookie, StickyCookie + "CORS"} {
		http.SetCookie(w, &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: seconds})
	}
}

func pinnedGroup(r *http.Request, now time.Time) string {
	cookie, err := r.Cookie(StickyCookie)
	if err != nil {
		return ""
	}
	value, _ := base64.RawURLEncoding.DecodeString(cookie.Value)
	expiry, groupARN, _ := strings.Cut(string(value), " ")
	if until, _ := strconv.ParseInt(expiry, 10, 64); now.Unix() >= until {
		return ""
	}
	return groupARN
}
