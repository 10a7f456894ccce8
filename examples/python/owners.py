import asyncio

import kubewright as kw

OWNERS = """
MATCH (c:ConfigMap) WHERE c.data.team = $team
RETURN c.name AS name, c.data.owner AS owner
"""


async def main() -> None:
    async with kw.connect() as cluster:
        for row in await kw.query(OWNERS, cluster, params={"team": "web"}):
            print(row["name"], row["owner"])


asyncio.run(main())
