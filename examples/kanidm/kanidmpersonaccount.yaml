# A person's account in Kanidm.
# Made by `make examples`. To set a field that is left out, remove the # in front of it.
apiVersion: kaniop.rs/v1beta1
kind: KanidmPersonAccount
metadata:
  name: on-call
spec:
  # The Kanidm that holds the entry. It cannot be changed.
  kanidmRef:
    # Its name.
    name: my-idm
    # Its namespace, if not this resource's own. Its namespace selector must admit this one.
    #namespace: default
  # What Kanidm knows of the person. An attribute that is left out is left alone.
  personAttributes:
    # The name that people see.
    displayname: On-call engineer
    # Mail addresses. The first is the primary one.
    #mail: [on-call@example.com]
    # The account cannot log in before this time.
    #accountValidFrom: '2025-01-01T00:00:00Z'
    # The account cannot log in after this time.
    #accountExpire: '2040-01-01T00:00:00Z'
    # The name for official use.
    #legalname: On-call Engineer
  # The entry's name, if not this resource's own. It cannot be changed.
  #kanidmName: name_in_kanidm
  # Makes the account known to POSIX systems. That cannot be undone.
  #posixAttributes:
  #  # Its number. Kanidm picks one if this is left out.
  #  gidnumber: 70001
  #  # Its shell.
  #  loginshell: /bin/bash
  # Seconds for which a link to set credentials lasts. Kanidm allows 300 to 86400. Default: 3600.
  #credentialsTokenTtl: 3600
