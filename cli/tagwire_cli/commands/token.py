from tagwire_broker.api.home import find_token

EXAMPLES = """
tagwire token
export TAGWIRE_TOKEN=$(ssh head tagwire token) TAGWIRE_BROKER=head
"""


def command() -> None:
    """Print the cluster's token, making one if there is none.

    Whoever has it can run any code as the workers' user.
    """
    print(find_token(create=True))
