# A program's account in Kanidm.
# Made by `make examples`. To set a field that is left out, remove the # in front of it.
apiVersion: kaniop.rs/v1beta1
kind: KanidmServiceAccount
metadata:
  name: reports
spec:
  # The Kanidm that holds the entry. It cannot be changed.
  kanidmRef:
    # Its name.
    name: my-idm
    # Its namespace, if not this resource's own. Its namespace selector must admit this one.
    #namespace: default
  # What Kanidm knows of the account. An attribute that is left out is left alone.
  serviceAccountAttributes:
    # The name that people see.
    displayname: Nightly reports
    # The group or account that may change this account.
    entryManagedBy: idm_admin
    # Mail addresses. The first is the primary one.
    #mail: [on-call@example.com]
    # The account cannot log in before this time.
    #accountValidFrom: '2025-01-01T00:00:00Z'
    # The account cannot log in after this time.
    #accountExpire: '2040-01-01T00:00:00Z'
  # The entry's name, if not this resource's own. It cannot be changed.
  #kanidmName: name_in_kanidm
  # Makes the account known to POSIX systems. That cannot be undone.
  #posixAttributes:
  #  # Its number. Kanidm picks one if this is left out.
  #  gidnumber: 70001
  #  # Its shell.
  #  loginshell: /bin/bash
  # All its API tokens: any other is revoked. If left out, tokens made by hand stay.
  apiTokens:
    -
      # Tells it from the account's other tokens.
      label: reports
      # Whether it may write. One of readonly, readwrite. Default: readonly.
      #purpose: readonly
      # When it stops working. Never, if this is left out.
      #expiry: '2040-01-01T00:00:00Z'
      # The Secret's name, if not NAME-LABEL-api-token.
      #secretName: reports-token
  # Replaces each API token at intervals.
  #apiTokenRotation:
  #  # Whether to rotate. Turning it on rotates at once. Default: false.
  #  enabled: false
  #  # Days from one rotation to the next. Default: 90.
  #  periodDays: 90
  # Whether it has a password, in the Secret NAME-kanidm-service-account-credentials. Default:
  # false.
  #generateCredentials: false
  # Replaces the password at intervals.
  #credentialsRotation:
  #  # Whether to rotate. Turning it on rotates at once. Default: false.
  #  enabled: false
  #  # Days from one rotation to the next. Default: 90.
  #  periodDays: 90
