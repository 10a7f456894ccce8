from secrets import randbelow

from tests.operators.kanidm.admin import ca_list

POLICY = {
    "authSessionExpiry": 7200,
    "credentialTypeMinimum": "passkey",
    "passwordMinimumLength": 20,
    "privilegeExpiry": 600,
    "allowPrimaryCredFallback": False,
    "limitSearchMaxResults": 512,
    "limitSearchMaxFilterTest": 1024,
}
RULES = {
    "authsession_expiry": ["7200"],
    "credential_type_minimum": ["passkey"],
    "auth_password_minimum_length": ["20"],
    "privilege_expiry": ["600"],
    "allow_primary_cred_fallback": ["false"],
    "limit_search_max_results": ["512"],
    "limit_search_max_filter_test": ["1024"],
}


def spns(*names):
    return {f"{name}@localhost" for name in names}


async def test_a_group_is_created_updated_repaired_and_deleted(world):
    one, two, three = [await world.by_hand(kind) for kind in ("person", "group", "person")]
    uuid = (await world.admin.find(three)).one("uuid")
    name, gid = world.new_name(), 100_000 + randbelow(400_000)
    group = await world.add(
        "group",
        name=name,
        entryManagedBy=name,
        mail=[f"{name}@example.com"],
        members=[one.upper(), f"{two}@idm.example.com", uuid],
        posixAttributes={"gidnumber": gid},
        accountPolicy=POLICY,
    )
    wanted = RULES | {
        "entry_managed_by": spns(name),
        "mail": [f"{name}@example.com"],
        "member": spns(one, two, three),
        "gidnumber": [str(gid)],
    }
    await group.holds(**wanted)
    assert (await group.status())["gid"] == gid
    parts = ("Managed", "Mail", "Members", "Posix", "AccountPolicy")
    true = {"Ready", "Exists", "PosixInitialized", "AccountPolicyEnabled"}
    assert await group.conditions() == (true | {f"{each}Updated" for each in parts}, set())
    assert await group.is_settled()

    policy = {"privilegeExpiry": None, "credentialTypeMinimum": "mfa"}
    await group.edit(members=[one], mail=[], entryManagedBy=two, accountPolicy=policy)
    wanted |= {"member": spns(one), "mail": [], "entry_managed_by": spns(two)}
    wanted |= {"privilege_expiry": [], "credential_type_minimum": ["mfa"]}
    await group.holds(**wanted)

    await group.tamper(member=[three], entry_managed_by=[one], privilege_expiry=["60"])
    await group.holds(**wanted)
    await world.admin.delete("group", name)
    await group.holds(**wanted)

    await group.edit(members=[])
    await group.holds(member=[])
    await group.delete()
    assert await group.entry() is None and await world.admin.find(one)


async def test_a_missing_member_is_named_and_holds_up_no_other_change(world):
    stays, leaves, joins = [await world.by_hand("person") for _ in range(3)]
    late = world.new_name()
    group = await world.add("group", members=[stays, leaves])
    await group.edit("NotUpdated", members=[stays, late, joins])
    await group.has("MembersUpdated", "False", late)
    await group.holds(member=spns(stays, joins))
    await world.add("person", name=late)
    await group.says("Reconciled")
    await group.holds(member=spns(stays, late, joins))


async def test_a_built_in_group_takes_a_policy_and_outlives_its_resource(world):
    policy = {"credentialTypeMinimum": "any", "limitSearchMaxResults": 1000 + randbelow(1000)}
    group = await world.add("group", kanidmName="idm_all_persons", accountPolicy=policy)
    await group.holds(limit_search_max_results=[str(policy["limitSearchMaxResults"])])
    assert await group.is_settled()
    await group.delete()
    assert await group.entry()
    assert not any("member" in each or each.startswith("DELETE") for each in world.wire.writes)


async def test_an_attestation_list_is_set_once_for_each_text(world):
    first, second = (ca_list(world.admin.server, "Key") for _ in range(2))
    group = await world.add("group", accountPolicy={"webauthnAttestationCaList": first})
    await group.holds(webauthn_attestation_ca_list=["Key"])
    assert await group.is_settled()
    before = len(world.wire.writes)
    await group.edit(accountPolicy={"webauthnAttestationCaList": second})
    assert len(world.wire.writes) == before + 1
    await group.edit(accountPolicy={"webauthnAttestationCaList": None})
    await group.holds(webauthn_attestation_ca_list=[])


async def test_a_privileged_group_holds_its_resource_until_it_can_be_deleted(world):
    group = await world.add("group")
    await world.admin.add_values("group", "idm_admins", "member", [group.name])
    await world.delete(group.kind, group.name)
    await group.says("KanidmError", "privileged group")
    await world.admin.remove_values("group", "idm_admins", "member", [group.name])
    await world.gone(group.kind, group.name)
    assert await group.entry() is None


async def test_the_operator_stays_among_the_administrators(world):
    person = await world.by_hand("person")
    group = await world.add("group", kanidmName="idm_admins", members=[person])
    await group.holds(member=spns(person, "idm_admin"))
    await group.edit(members=[])
    await group.holds(member=spns("idm_admin"))


async def test_members_stay_if_the_spec_names_none(world):
    member = await world.by_hand("person")
    group = await world.add("group", name=await world.by_hand(member=[member]), posixAttributes={})
    entry = await group.holds(member=spns(member))
    assert entry["gidnumber"] == [str((await group.status())["gid"])]


async def test_a_rule_left_out_of_a_built_in_groups_policy_is_kanidms_own(world):
    own = {
        "idm_all_persons": {"credential_type_minimum": ["mfa"]},
        "idm_all_accounts": {"authsession_expiry": ["86400"], "privilege_expiry": ["600"]},
    }
    stated = {"credentialTypeMinimum": "any", "authSessionExpiry": 90000, "privilegeExpiry": 900}
    for name, values in own.items():
        group = await world.add("group", kanidmName=name, accountPolicy=stated)
        await group.holds(privilege_expiry=["900"], credential_type_minimum=["any"])
        await group.edit(accountPolicy=dict.fromkeys(stated))
        await group.holds(**{"privilege_expiry": [], "credential_type_minimum": []} | values)
        assert await group.is_settled()
