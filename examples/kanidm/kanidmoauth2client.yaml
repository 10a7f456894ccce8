# An application that logs people in through Kanidm.
# Made by `make examples`. To set a field that is left out, remove the # in front of it.
apiVersion: kaniop.rs/v1beta1
kind: KanidmOAuth2Client
metadata:
  name: wiki
spec:
  # The Kanidm that holds the entry. It cannot be changed.
  kanidmRef:
    # Its name.
    name: my-idm
    # Its namespace, if not this resource's own. Its namespace selector must admit this one.
    #namespace: default
  # The name that people see.
  displayname: Wiki
  # The page to which Kanidm's list of applications leads.
  origin: 'https://wiki.example.com'
  # All the URLs to which a login may return.
  redirectUrl: ['https://wiki.example.com/oauth2/callback']
  # The entry's name, if not this resource's own. It cannot be changed.
  #kanidmName: name_in_kanidm
  # Whether the client has no secret, as in a browser or native app. It cannot be changed. Default:
  # false.
  #public: false
  # The groups that may log in, and the scopes that they may ask for.
  scopeMap:
    -
      # The group's name.
      group: editors
      # The scopes.
      scopes: [openid, profile, email]
  # Scopes that groups get without asking.
  #supScopeMap:
  #  -
  #    # The group's name.
  #    group: editors
  #    # The scopes.
  #    scopes: [openid, profile, email]
  # Claims whose values depend on the person's groups.
  #claimMap:
  #  -
  #    # The claim's name.
  #    name: role
  #    # Its values for each group.
  #    valuesMap:
  #      -
  #        # The group's name.
  #        group: editors
  #        # The values.
  #        values: [editor]
  #    # How several values are joined: with commas, with spaces or as a JSON array. One of csv,
  #    # ssv, array. Default: array.
  #    joinStrategy: array
  # Whether a redirect URL must match in full. A new client starts with true.
  #strictRedirectUrl: true
  # Whether preferred_username is the name alone, without @domain.
  #preferShortUsername: true
  # Whether a login may return to localhost. For public clients only.
  #allowLocalhostRedirect: false
  # Whether the client may do without PKCE. Not for public clients.
  #allowInsecureClientDisablePkce: false
  # Whether tokens are signed with RS256 in place of ES256.
  #jwtLegacyCryptoEnable: false
  # Whether people log in without being asked for consent.
  #disableConsentPrompt: false
  # Replaces the client secret at intervals. Not for public clients.
  #secretRotation:
  #  # Whether to rotate. Turning it on rotates at once. Default: false.
  #  enabled: false
  #  # Days from one rotation to the next. Default: 90.
  #  periodDays: 90
  # Metadata for the Secret. The operator's own keys win.
  #secretTemplate:
  #  # More labels.
  #  labels: {team: web}
  #  # More annotations.
  #  annotations: {example.com/reload: 'true'}
  # More keys in the Secret, for programs that expect other names. Not for public clients.
  #secretKeyAliases:
  #  # Keys that repeat CLIENT_ID.
  #  clientId: [client-id]
  #  # Keys that repeat CLIENT_SECRET.
  #  clientSecret: [client-secret]
  # The client's logo.
  #image:
  #  # Where the operator downloads it, over HTTP or HTTPS.
  #  url: 'https://example.com/logo.svg'
