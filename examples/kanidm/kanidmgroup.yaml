# A group in Kanidm.
# Made by `make examples`. To set a field that is left out, remove the # in front of it.
apiVersion: kaniop.rs/v1beta1
kind: KanidmGroup
metadata:
  name: editors
spec:
  # The Kanidm that holds the entry. It cannot be changed.
  kanidmRef:
    # Its name.
    name: my-idm
    # Its namespace, if not this resource's own. Its namespace selector must admit this one.
    #namespace: default
  # The entry's name, if not this resource's own. It cannot be changed.
  #kanidmName: name_in_kanidm
  # The group or account that may change this group.
  #entryManagedBy: idm_admins
  # Mail addresses. The first is the primary one.
  #mail: [editors@example.com]
  # All its members, by name. If this is left out, members are left alone.
  members: [on-call]
  # Makes the group known to POSIX systems. That cannot be undone.
  #posixAttributes:
  #  # Its number. Kanidm picks one if this is left out.
  #  gidnumber: 70001
  # Rules for the group's members. Within it, a rule that is left out is reset.
  #accountPolicy:
  #  # Seconds for which a session lasts.
  #  authSessionExpiry: 86400
  #  # The weakest kind of credential that members may have. One of any, mfa, passkey,
  #  # attested_passkey.
  #  credentialTypeMinimum: mfa
  #  # The fewest characters in a password.
  #  passwordMinimumLength: 16
  #  # Seconds for which a session may write after authenticating.
  #  privilegeExpiry: 900
  #  # The authenticators that members may use, as the JSON that fido-mds-tool prints.
  #  webauthnAttestationCaList: '{"cas": {}}'
  #  # Whether the primary password may stand in for a POSIX password.
  #  allowPrimaryCredFallback: false
  #  # The most entries that one search may return.
  #  limitSearchMaxResults: 1024
  #  # The most entries that a partly indexed search may test.
  #  limitSearchMaxFilterTest: 2048
