"""Print the lowest version that setup.cfg allows of each requirement, for pip."""

from configparser import ConfigParser

config = ConfigParser()
config.read("setup.cfg")
for requirement in (config["options"]["install_requires"] + config["options.extras_require"]["plot"]).split():
    name, floor = requirement.split(">=")
    print(f"{name}=={floor}")
