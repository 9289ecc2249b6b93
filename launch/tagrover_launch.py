"""Takes the place of nav2_bringup's localization_launch.py: the map server, tagrover as `amcl`, and their manager.

ros2 launch launch/tagrover_launch.py map:=shop.yaml params_file:=nav2_params.yaml flags:="--robot robot.toml"
"""

import shlex

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchDescription


def nodes(context):
    def given(name):
        return LaunchConfiguration(name).perform(context)

    clock = {"use_sim_time": given("use_sim_time").lower() == "true"}
    parameters = [given("params_file"), clock] if given("params_file") else [clock]
    return [
        Node(
            package="nav2_map_server",
            executable="map_server",
            name="map_server",
            parameters=[*parameters, {"yaml_filename": given("map")}],
        ),
        Node(
            executable=given("tagrover"),
            name="amcl",
            arguments=["run", "--managed", *shlex.split(given("flags"))],
            parameters=parameters,
            output="screen",
            sigterm_timeout="60",  # time to write the stock list of a count that is under way
        ),
        Node(
            package="nav2_lifecycle_manager",
            executable="lifecycle_manager",
            name="lifecycle_manager_localization",
            parameters=[clock, {"autostart": True, "node_names": ["map_server", "amcl"]}],
        ),
    ]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("map", description="The map's YAML file"),
            DeclareLaunchArgument("params_file", default_value="", description="Your Nav2 parameters, unchanged"),
            DeclareLaunchArgument("flags", default_value="", description="Flags for `tagrover run`"),
            DeclareLaunchArgument("tagrover", default_value="tagrover", description="The command, or its full path"),
            DeclareLaunchArgument("use_sim_time", default_value="false"),
            OpaqueFunction(function=nodes),
        ]
    )
